"""The ledger: one row for each call, written with its key and bytes before the first attempt."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any

import msgspec
from sqlalchemy import ColumnElement, case, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from pausegate.interpreter.messages import Dispatch, HttpRequest
from pausegate.runs.context import Transaction, now
from pausegate.store.tables import dispatches
from pausegate.views import Timestamp, View

DISPATCHES_SHOWN = 1000


class DispatchStatus(StrEnum):
    READY = "ready"
    SENDING = "sending"
    SUCCEEDED = "succeeded"
    FAILED = "failed"  # surely not applied
    UNKNOWN = "unknown"  # parked: it may have been applied
    ABANDONED = "abandoned"  # the run ended before it was sent


UNSETTLED = (DispatchStatus.READY, DispatchStatus.SENDING, DispatchStatus.UNKNOWN)


@dataclass(frozen=True)
class DispatchRow:
    id: str
    node_id: str
    request: HttpRequest
    status: str
    attempts: int
    # Some attempt may have been applied, so no later failure proves anything.
    in_doubt: bool


class DispatchView(View):
    id: str
    node_id: str
    method: str
    url: str
    key: str
    status: DispatchStatus
    attempts: int
    problem: str | None = None
    created_at: Timestamp
    attempted_at: Timestamp | None = None


async def record_dispatch(tx: Transaction, run_id: str, dispatch: Dispatch) -> None:
    row = {
        "id": dispatch.id,
        "run_id": run_id,
        "node_id": dispatch.node_id,
        "key": dispatch.key,
        "request": dispatch.request,
        "status": DispatchStatus.READY,
        "attempts": 0,
        "in_doubt": False,
        "created_at": now(),
    }
    await tx.sql.execute(dispatches.insert(), row)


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
            row.id,
            row.node_id,
            msgspec.convert(row.request, HttpRequest),
            row.status,
            row.attempts,
            row.in_doubt,
        )
        for row in await tx.sql.execute(query)
    ]


async def mark(tx: Transaction, dispatch_id: str, status: DispatchStatus, **columns: Any) -> None:
    await tx.sql.execute(update(dispatches).filter_by(id=dispatch_id).values(status=status, **columns))


async def abandon_unsent(tx: Transaction, run_id: str, *, stop_resending: bool) -> None:
    resending = DispatchStatus.UNKNOWN if stop_resending else DispatchStatus.READY
    status = case((dispatches.c.in_doubt, resending), else_=DispatchStatus.ABANDONED)
    await tx.sql.execute(
        update(dispatches).filter_by(run_id=run_id, status=DispatchStatus.READY).values(status=status)
    )


async def dispatches_of(sql: AsyncConnection, run_id: str) -> list[DispatchView]:
    """The latest ones, oldest first."""
    shown = [column for column in dispatches.c if column.name != "outcome"]
    query = select(*shown).filter_by(run_id=run_id).order_by(dispatches.c.created_at.desc())
    rows = (await sql.execute(query.limit(DISPATCHES_SHOWN))).mappings().all()
    return [DispatchView.model_validate({**row, **row["request"]}) for row in reversed(rows)]
