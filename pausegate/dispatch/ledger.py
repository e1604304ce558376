"""The ledger: one row for each call, written with its key and bytes before the first attempt."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any

import msgspec
from sqlalchemy import ColumnElement, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from pausegate.interpreter.messages import Dispatch, HttpRequest, ScriptCall
from pausegate.interpreter.values import JsonObject, content_hash, timestamp
from pausegate.runs import inbox
from pausegate.runs.context import Transaction, now
from pausegate.store.database import insert
from pausegate.store.tables import dispatches, runs
from pausegate.views import Timestamp, View

DISPATCHES_SHOWN = 1000
MAX_ATTEMPTS = 4


class DispatchStatus(StrEnum):
    READY = "ready"
    SENDING = "sending"
    SUCCEEDED = "succeeded"
    FAILED = "failed"  # surely not applied
    UNKNOWN = "unknown"  # parked: it may have been applied
    ABANDONED = "abandoned"  # given up before it was sent


UNSETTLED = (DispatchStatus.READY, DispatchStatus.SENDING, DispatchStatus.UNKNOWN)


@dataclass(frozen=True)
class DispatchRow:
    id: str
    node_id: str
    request: HttpRequest | ScriptCall
    status: str
    attempts: int
    attempts_left: int
    outcome_id: str | None
    # Some attempt may have been applied, so no later failure proves anything.
    in_doubt: bool
    unapproved: JsonObject | None


class DispatchView(View):
    id: str
    node_id: str
    method: str | None = None
    url: str | None = None
    function: str | None = None
    key: str
    status: DispatchStatus
    attempts: int
    problem: str | None = None
    created_at: Timestamp
    attempted_at: Timestamp | None = None


async def record_dispatch(tx: Transaction, run_id: str, dispatch: Dispatch) -> None:
    """On a retry the row exists. What succeeded gives its outcome again, and only a read is repeated."""
    request = dispatch.request
    ready: dict[str, Any] = {
        "request": request,
        "is_write": request.is_write,
        "in_doubt": False,
        "unapproved": dispatch.unapproved,
        "attempt_limit": MAX_ATTEMPTS,
    }
    place = {"id": dispatch.id, "run_id": run_id, "node_id": dispatch.node_id, "key": dispatch.key}
    row = place | ready | {"status": DispatchStatus.READY, "attempts": 0, "created_at": now()}
    if (await tx.sql.execute(insert(tx.sql, dispatches).on_conflict_do_nothing(), row)).rowcount:
        return
    earlier = await find_dispatch(tx, run_id, dispatch.id)
    if earlier is None or earlier.status in UNSETTLED:
        return
    if earlier.outcome_id and (
        earlier.request.is_write or (isinstance(request, ScriptCall) and request == earlier.request)
    ):
        await inbox.replay(tx, run_id, earlier.outcome_id)
    else:
        ready |= {"key": dispatch.key, "attempt_limit": earlier.attempts + MAX_ATTEMPTS, "outcome_id": None}
        await mark(tx, dispatch.id, DispatchStatus.READY, **ready)


async def find_dispatch(tx: Transaction, run_id: str, dispatch_id: str) -> DispatchRow | None:
    return next(iter(await _rows(tx, run_id, dispatches.c.id == dispatch_id)), None)


async def unsettled(tx: Transaction, run_id: str) -> list[DispatchRow]:
    return await _rows(tx, run_id, dispatches.c.status.in_(UNSETTLED))


async def _rows(tx: Transaction, run_id: str, condition: ColumnElement[bool]) -> list[DispatchRow]:
    query = (
        select(dispatches).where(dispatches.c.run_id == run_id, condition).order_by(dispatches.c.created_at)
    )
    return [
        DispatchRow(
            id=row.id,
            node_id=row.node_id,
            request=msgspec.convert(row.request, HttpRequest | ScriptCall),
            status=row.status,
            attempts=row.attempts,
            attempts_left=row.attempt_limit - row.attempts,
            outcome_id=row.outcome_id,
            in_doubt=row.in_doubt,
            unapproved=row.unapproved,
        )
        for row in await tx.sql.execute(query)
    ]


async def mark(tx: Transaction, dispatch_id: str, status: DispatchStatus, **columns: Any) -> None:
    await tx.sql.execute(update(dispatches).filter_by(id=dispatch_id).values(status=status, **columns))


async def abandon(
    tx: Transaction, run_id: str, only: str | None = None, *, stop_resending: bool = False
) -> bool:
    """Give up whatever cannot have written anything. A write in flight or in doubt is left to settle."""
    rows, columns = update(dispatches).filter_by(run_id=run_id), dispatches.c
    if only is not None:
        rows = rows.filter_by(id=only)
    if stop_resending:
        resending = rows.filter_by(status=DispatchStatus.READY, in_doubt=True)
        await tx.sql.execute(resending.values(status=DispatchStatus.UNKNOWN))
    unsent = (columns.status == DispatchStatus.READY) & ~columns.in_doubt
    reading = (columns.status == DispatchStatus.SENDING) & ~columns.is_write
    return bool(
        (await tx.sql.execute(rows.where(unsent | reading).values(status=DispatchStatus.ABANDONED))).rowcount
    )


async def dispatches_of(sql: AsyncConnection, run_id: str) -> list[DispatchView]:
    """The latest ones, oldest first."""
    query = select(dispatches).filter_by(run_id=run_id).order_by(dispatches.c.created_at.desc())
    rows = (await sql.execute(query.limit(DISPATCHES_SHOWN))).mappings().all()
    return [DispatchView.model_validate({**row, **row["request"]}) for row in reversed(rows)]


def may_have_written() -> ColumnElement[bool]:
    columns = dispatches.c
    return columns.is_write & (
        columns.in_doubt | columns.status.in_([DispatchStatus.SENDING, DispatchStatus.SUCCEEDED])
    )


async def evidence_of_dispatches(sql: AsyncConnection, of_runs: ColumnElement[bool]) -> list[JsonObject]:
    """The request is given by a hash of its method, URL and body, since any of it may be secret."""
    query = select(dispatches).join(runs).where(of_runs).order_by(dispatches.c.created_at)
    return [
        {
            "runId": row.run_id,
            "nodeId": row.node_id,
            "key": row.key,
            "requestHash": content_hash(
                {
                    name: row.request[name]
                    for name in ("method", "url", "body", "function", "inputs")
                    if name in row.request
                }
            ),
            "outcome": row.status,
            "attempts": row.attempts,
            "lastAttemptAt": row.attempted_at and timestamp(row.attempted_at),
            "downstreamId": row.downstream_id,
        }
        for row in await sql.execute(query)
    ]
