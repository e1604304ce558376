"""Pause rows. Whatever ends a pause claims its row under the run's lock, so exactly one wins."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from sqlalchemy import ColumnElement, bindparam, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from pausegate.interpreter.messages import ALARMS, Event, EventKind, OpenPause, PauseKind
from pausegate.interpreter.values import JsonObject
from pausegate.runs import inbox, lineage
from pausegate.runs.context import Transaction, now
from pausegate.runs.inbox import Waiter
from pausegate.runs.run import Run, RunStatus, family_below
from pausegate.store.prepared import Prepared, adding_new, among
from pausegate.store.tables import pauses, runs

PAUSES_SHOWN = 100


class PauseStatus(StrEnum):
    OPENING = "opening"  # its service has yet to open the request
    OPEN = "open"
    CLAIMED = "claimed"  # ended, though the run has yet to take the event
    ENDED = "ended"
    CLOSED = "closed"  # given up, with the run or the block around it


LIVE = (PauseStatus.OPENING, PauseStatus.OPEN, PauseStatus.CLAIMED)
IS_AWAITED = (pauses.c.status == PauseStatus.OPEN) & pauses.c.kind.not_in(ALARMS)

_OLDEST_FIRST = (
    select(pauses, runs.c.flow_name, runs.c.business_key, runs.c.lineage)
    .join(runs, runs.c.id == pauses.c.run_id)
    .order_by(pauses.c.opened_at, pauses.c.id)
)
_THIS = pauses.c.id == bindparam("pause")
_ONE = Prepared(_OLDEST_FIRST.where(_THIS))
_OWN_LIVE = Prepared(_OLDEST_FIRST.where(pauses.c.run_id == bindparam("run"), pauses.c.status.in_(LIVE)))
_SHOWN = _OLDEST_FIRST.where(among(pauses.c.status, "statuses"), pauses.c.kind.not_in(ALARMS)).limit(
    PAUSES_SHOWN
)
_OWN_SHOWN = Prepared(_SHOWN.where(pauses.c.run_id == bindparam("run")))
_CLAIM = Prepared(
    update(pauses)
    .where(_THIS)
    .filter_by(run_id=bindparam("run"), status=PauseStatus.OPEN)
    .returning(pauses.c.id)
)
_END = Prepared(
    update(pauses)
    .where(among(pauses.c.id, "ids"), pauses.c.status == PauseStatus.CLAIMED)
    .values(status=PauseStatus.ENDED)
    .returning(pauses.c.id, pauses.c.kind)
)


@dataclass(frozen=True)
class Pause:
    id: str
    run_id: str
    root_id: str
    node_id: str
    node_type: str
    kind: str
    signal: str | None
    due_at: datetime | None
    detail: JsonObject
    status: str
    opened_at: datetime
    ended_by: str | None
    # The resume or decision that ended it, which a retry gets again.
    outcome_id: str | None
    # The user who has a screen to answer, or a request to resubmit.
    waits_for: str | None
    flow_name: str
    business_key: str | None
    lineage: str


async def find_pauses(
    sql: AsyncConnection, *conditions: ColumnElement[bool], limit: int | None = None
) -> list[Pause]:
    rows = await sql.execute(_OLDEST_FIRST.where(*conditions).limit(limit))
    return [Pause(**row) for row in rows.mappings()]


async def own_live_pauses(sql: AsyncConnection, run_id: str) -> list[Pause]:
    """With its alarms, and without its children's."""
    return [Pause(**row) for row in await _OWN_LIVE.rows(sql, run=run_id)]


async def pauses_under(
    sql: AsyncConnection, run: Run, statuses: Collection[PauseStatus], *conditions: ColumnElement[bool]
) -> list[Pause]:
    """The oldest pauses of the run and of its children, as callers see them."""
    given = {"statuses": list(statuses)}
    if conditions or run.has_children:
        within = (
            (pauses.c.root_id == run.root_id) & family_below(run)
            if run.has_children
            else pauses.c.run_id == run.id
        )
        return [
            Pause(**row) for row in (await sql.execute(_SHOWN.where(within, *conditions), given)).mappings()
        ]
    return [Pause(**row) for row in await _OWN_SHOWN.rows(sql, run=run.id, **given)]


async def open_under(sql: AsyncConnection, run: Run, *conditions: ColumnElement[bool]) -> list[Pause]:
    return await pauses_under(sql, run, [PauseStatus.OPEN], *conditions)


async def find_pause(sql: AsyncConnection, pause_id: str) -> Pause | None:
    row = await _ONE.first(sql, pause=pause_id)
    return Pause(**row) if row else None


def shows_screen(run: Run, pause: Pause) -> bool:
    return pause.kind == PauseKind.SCREEN and not lineage.passes_a_map(run.lineage, pause.lineage)


async def open_pause(tx: Transaction, run: Run, pause: OpenPause) -> bool:
    """False if it is open already, or an earlier attempt's resume or decision stands in for it."""
    opened = {
        "kind": pause.kind,
        "due_at": pause.due_at,
        "detail": pause.detail,
        "status": PauseStatus.OPENING if pause.kind is PauseKind.APPROVAL else PauseStatus.OPEN,
        "opened_at": now(),
        "ended_by": None,
    }
    place = {"id": pause.id, "run_id": run.id, "root_id": run.root_id, "node_id": pause.node_id}
    owner = {PauseKind.SCREEN: run.started_by, PauseKind.REVISION: run.submitted_by or run.started_by}.get(
        pause.kind
    )
    row = place | {"node_type": pause.node_type, "signal": pause.signal, "waits_for": owner} | opened
    if await adding_new(pauses).rows(tx.sql, **row):
        return True
    reopen = update(pauses).filter_by(id=pause.id, outcome_id=None).where(pauses.c.status.not_in(LIVE))
    if (await tx.sql.execute(reopen, opened)).rowcount:
        return True
    if outcome_id := await tx.sql.scalar(select(pauses.c.outcome_id).filter_by(id=pause.id)):
        await inbox.replay(tx, run.id, outcome_id)
    return False


async def claim(
    tx: Transaction, run: Run, event: Event, by: str | None, waiter: Waiter | None = None
) -> bool:
    """End the pause that `event` targets and post the event. False if something else ended it first."""
    outcome_id = None if event.kind in (EventKind.TIMER, EventKind.FAILURE) else event.id
    ended = {"status": PauseStatus.CLAIMED, "ended_by": by, "outcome_id": outcome_id}
    if not await _CLAIM.rows(tx.sql, pause=event.target, run=run.id, **ended):
        return False
    await inbox.post(tx, run.id, event, waiter)
    for each in await tx.runs.line_of(run):
        each.status = RunStatus.RUNNING
    return True


async def end_claimed(tx: Transaction, pause_ids: list[str]) -> list[str]:
    """Returns those that were not alarms."""
    return [row["id"] for row in await _END.rows(tx.sql, ids=pause_ids) if row["kind"] not in ALARMS]


async def move(
    tx: Transaction, status: PauseStatus, *conditions: ColumnElement[bool]
) -> list[tuple[str, str]]:
    """Returns the id and kind of each pause that moved."""
    moved = update(pauses).where(*conditions).values(status=status).returning(pauses.c.id, pauses.c.kind)
    return [(row.id, row.kind) for row in await tx.sql.execute(moved)]
