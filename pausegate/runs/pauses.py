"""Pause rows. Whatever ends a pause claims its row under the run's lock, so exactly one wins."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from sqlalchemy import ColumnElement, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from pausegate.interpreter.messages import Event, OpenPause, PauseKind
from pausegate.interpreter.values import JsonObject
from pausegate.runs import inbox
from pausegate.runs.context import Transaction, now
from pausegate.runs.inbox import RequestKey, Road
from pausegate.runs.run import Run, RunStatus, save_run
from pausegate.store.tables import pauses


class PauseStatus(StrEnum):
    OPENING = "opening"  # its service has yet to open the request
    OPEN = "open"
    CLAIMED = "claimed"  # ended, though the run has yet to take the event
    ENDED = "ended"
    CLOSED = "closed"  # given up, with the run or the block around it


UNENDED = (PauseStatus.OPENING, PauseStatus.OPEN)
LIVE = (*UNENDED, PauseStatus.CLAIMED)


@dataclass(frozen=True)
class Pause:
    id: str
    run_id: str
    node_id: str
    kind: str
    signal: str | None
    due_at: datetime | None
    detail: JsonObject
    status: str
    opened_at: datetime
    ended_at: datetime | None
    ended_by: str | None


async def find_pauses(sql: AsyncConnection, *conditions: ColumnElement[bool]) -> list[Pause]:
    query = select(pauses).where(*conditions).order_by(pauses.c.opened_at, pauses.c.id)
    return [Pause(**row) for row in (await sql.execute(query)).mappings()]


async def live_pauses(sql: AsyncConnection, run_id: str) -> list[Pause]:
    return await find_pauses(sql, pauses.c.run_id == run_id, pauses.c.status.in_(LIVE))


async def find_pause(sql: AsyncConnection, run_id: str, pause_id: str) -> Pause | None:
    return next(iter(await find_pauses(sql, pauses.c.id == pause_id, pauses.c.run_id == run_id)), None)


async def open_pause(tx: Transaction, run_id: str, pause: OpenPause) -> None:
    row = {
        "id": pause.id,
        "run_id": run_id,
        "node_id": pause.node_id,
        "kind": pause.kind,
        "signal": pause.signal,
        "due_at": pause.due_at,
        "detail": pause.detail,
        "status": PauseStatus.OPENING if pause.kind is PauseKind.APPROVAL else PauseStatus.OPEN,
        "opened_at": now(),
    }
    await tx.sql.execute(pauses.insert(), row)


async def claim(
    tx: Transaction, run: Run, event: Event, road: Road, by: str | None, request_key: RequestKey | None = None
) -> bool:
    """End the pause that `event` targets and post the event. False if something else ended it first."""
    still_open = update(pauses).filter_by(id=event.target, run_id=run.id, status=PauseStatus.OPEN)
    claimed = await tx.sql.execute(still_open.values(status=PauseStatus.CLAIMED, ended_at=now(), ended_by=by))
    if not claimed.rowcount:
        return False
    await inbox.post(tx, run.id, event, road, awaited=road is Road.SIGNAL, request_key=request_key)
    run.status = RunStatus.RUNNING
    await save_run(tx.sql, run)
    return True


async def move(tx: Transaction, status: PauseStatus, *conditions: ColumnElement[bool]) -> None:
    ended = {"ended_at": now()} if status is PauseStatus.CLOSED else {}
    await tx.sql.execute(update(pauses).where(*conditions).values(status=status, **ended))
