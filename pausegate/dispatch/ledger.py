"""The ledger: one row for each call, written with its key and bytes before the first attempt."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import Any

import msgspec
from sqlalchemy import ColumnElement, bindparam, select

from pausegate.interpreter.draft import plain
from pausegate.interpreter.messages import Dispatch, HttpRequest, Request, ScriptCall, TemporalCall
from pausegate.interpreter.values import JsonObject
from pausegate.runs import inbox, pauses
from pausegate.runs.context import Transaction, now
from pausegate.runs.pauses import PauseStatus
from pausegate.store import tables
from pausegate.store.prepared import Prepared, adding_new, changing

columns = tables.dispatches.c


class DispatchStatus(StrEnum):
    READY = "ready"
    SENDING = "sending"
    HELD = "held"  # by a brake, a limit, a long backoff or its credentials
    UNKNOWN = "unknown"  # parked for an operator: it may have been applied
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    ABANDONED = "abandoned"  # given up before it was sent


UNDER_WAY = (DispatchStatus.READY, DispatchStatus.SENDING)
UNSETTLED = (*UNDER_WAY, DispatchStatus.HELD, DispatchStatus.UNKNOWN)

_of_run = select(tables.dispatches).filter_by(run_id=bindparam("run"))
_ONE = Prepared(_of_run.filter_by(id=bindparam("row")))
_UNSETTLED = Prepared(_of_run.where(columns.status.in_(UNSETTLED)).order_by(columns.created_at))


@dataclass
class DispatchRow:
    id: str
    run_id: str
    node_id: str
    key: str
    request: Request
    is_write: bool
    connection: str | None
    unapproved: JsonObject | None
    # What the run has asked for since, to be sent only if this request proves not to have been applied.
    replacement: JsonObject | None
    # The request as the last attempt completed it from its connection. In doubt, it stays as it is.
    # For a team's activity or workflow: whether it was in doubt before that attempt.
    plan: JsonObject | None
    status: str
    attempts: int
    # Those made before the node or an operator last asked for it, which no limit counts.
    earlier_attempts: int
    # Since the last attempt. For a team's activity or workflow, 1 once that is seen to have ended.
    lookups: int
    attempt_log: list[JsonObject]
    # Some attempt may have been applied, so no later failure proves anything.
    in_doubt: bool
    # The run has no more use for it, and only wants to know whether it happened.
    is_withdrawn: bool
    possible_duplicate: bool
    problem: str | None
    outcome_id: str | None
    downstream_id: str | None
    # Stands in for the request once that has been pruned.
    request_hash: str | None
    created_at: datetime
    first_attempted_at: datetime | None
    attempted_at: datetime | None
    not_before: datetime | None
    # When a held one is looked at again.
    release_at: datetime | None
    # The target of the brake that holds it, if one does.
    brake: str | None

    @property
    def recent_attempts(self) -> int:
        return self.attempts - self.earlier_attempts

    @property
    def is_with_callee(self) -> bool:
        """Whether its last attempt at a team's activity or workflow is not known to be over."""
        return isinstance(self.request, TemporalCall) and self.in_doubt and not self.lookups

    @property
    def pause_id(self) -> str:
        return f"pause_{self.id.removeprefix('dsp_')}_call"


def as_asked(dispatch: Dispatch) -> JsonObject:
    request = dispatch.request
    connection = request.connection if isinstance(request, HttpRequest) else None
    asked = {"request": request, "is_write": request.is_write, "connection": connection}
    return asked | {"key": dispatch.key, "unapproved": dispatch.unapproved, "replacement": None}


async def record_dispatch(tx: Transaction, run_id: str, dispatch: Dispatch) -> None:
    """On a retry the row exists. What succeeded gives its outcome again, and only a read is repeated."""
    ready = as_asked(dispatch) | {"status": DispatchStatus.READY, "is_withdrawn": False, "lookups": 0}
    place = {"id": dispatch.id, "run_id": run_id, "node_id": dispatch.node_id, "created_at": now()}
    untried = {
        "attempts": 0,
        "earlier_attempts": 0,
        "attempt_log": [],
        "in_doubt": False,
        "possible_duplicate": False,
    }
    if await adding_new(tables.dispatches).rows(tx.sql, **place, **ready, **untried):
        return
    if (earlier := await find_dispatch(tx, run_id, dispatch.id)) is None:
        return
    is_same_script = isinstance(dispatch.request, ScriptCall) and dispatch.request == earlier.request
    if earlier.status in UNSETTLED:
        await change(tx, earlier, is_withdrawn=False, replacement=plain(dispatch))
    elif earlier.outcome_id and (earlier.is_write or is_same_script):
        await inbox.replay(tx, run_id, earlier.outcome_id)
    else:
        await change(tx, earlier, **ready, earlier_attempts=earlier.attempts, outcome_id=None)


async def find_dispatch(tx: Transaction, run_id: str, dispatch_id: str) -> DispatchRow | None:
    return next(iter(await _rows(_ONE, tx, run=run_id, row=dispatch_id)), None)


async def unsettled(tx: Transaction, run_id: str) -> list[DispatchRow]:
    return await _rows(_UNSETTLED, tx, run=run_id)


async def _rows(query: Prepared, tx: Transaction, **values: str) -> list[DispatchRow]:
    rows = await query.rows(tx.sql, **values)
    return [DispatchRow(**{**row, "request": msgspec.convert(row["request"], Request)}) for row in rows]


async def change(tx: Transaction, row: DispatchRow, **values: Any) -> None:
    """A row that stops waiting takes its pause with it."""
    if values.get("status", row.status) != row.status and row.status in (
        DispatchStatus.HELD,
        DispatchStatus.UNKNOWN,
    ):
        values.setdefault("release_at", None)
        await pauses.move(tx, PauseStatus.CLOSED, tables.pauses.c.id == row.pause_id)
    if values.get("status", row.status) not in (row.status, *UNDER_WAY):
        tx.news.append((row.run_id, f"The call at {row.node_id!r} is now '{values['status']}'"))
    vars(row).update(values)
    await changing(tables.dispatches).run(tx.sql, {"row": row.id, **values})


async def abandon(
    tx: Transaction, run_id: str, only: str | None = None, *, stop_resending: bool = False
) -> bool:
    """Give up whatever cannot have written anything. A write in flight or in doubt is left to settle."""
    has_abandoned = False
    for row in await unsettled(tx, run_id):
        if only not in (None, row.id):
            continue
        if not (row.in_doubt or (row.is_write and row.status == DispatchStatus.SENDING)):
            await change(tx, row, status=DispatchStatus.ABANDONED)
            has_abandoned = True
        elif stop_resending and row.status != DispatchStatus.SENDING:
            await change(tx, row, status=DispatchStatus.UNKNOWN, is_withdrawn=True)
        else:
            await change(tx, row, is_withdrawn=True)
    return has_abandoned


def may_have_written() -> ColumnElement[bool]:
    return columns.is_write & (
        columns.in_doubt | columns.status.in_([DispatchStatus.SENDING, DispatchStatus.SUCCEEDED])
    )
