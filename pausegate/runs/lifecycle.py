"""A run's status is worked out from what it still waits for, in one place."""

from dataclasses import dataclass

import msgspec
from sqlalchemy import select

from pausegate.approvals.closing import close_requests
from pausegate.dispatch.ledger import UNDER_WAY, DispatchRow, abandon, unsettled
from pausegate.interpreter.draft import plain
from pausegate.interpreter.failures import FailureKind
from pausegate.interpreter.messages import Ending, Event, EventKind, PauseKind
from pausegate.interpreter.values import JsonObject
from pausegate.runs import inbox, pauses
from pausegate.runs.announcing import announce
from pausegate.runs.context import Transaction, now
from pausegate.runs.pauses import Pause, PauseStatus
from pausegate.runs.rest import rest_of
from pausegate.runs.run import LIVE, MOVING, Run, RunStatus
from pausegate.store import tables


@dataclass(frozen=True)
class Outstanding:
    events: list[bytes]
    pauses: list[Pause]
    dispatches: list[DispatchRow]


async def end_run(tx: Transaction, run: Run, ending: Ending, by: str | None = None) -> None:
    """Decide the run's outcome, and close its pauses, requests, unsent writes and children."""
    run.ending, run.busy = plain(ending), False
    if ending.status == "completed":
        return  # every path has ended, so nothing is open
    is_abrupt = _is_abrupt(run)
    closing = [tables.pauses.c.run_id == run.id, tables.pauses.c.status.in_(pauses.LIVE)]
    if not is_abrupt:
        closing.append(tables.pauses.c.kind != PauseKind.UNKNOWN_OUTCOME)
    await pauses.move(tx, PauseStatus.CLOSED, *closing)
    await close_requests(tx, run.id, by, ending.error)
    await abandon(tx, run.id, stop_resending=is_abrupt)
    if run.has_children:
        await tx.runs.flush()
        live = select(tables.runs).where(tables.runs.c.parent_id == run.id, tables.runs.c.status.in_(LIVE))
        for child in await tx.runs.load(live):
            await close_child(tx, child, by, is_abrupt=is_abrupt)


async def close_child(tx: Transaction, child: Run, by: str | None = None, *, is_abrupt: bool = False) -> None:
    """The caller settles the parent."""
    if not child.is_over and (is_abrupt or not child.ending):
        await end_run(
            tx, child, Ending("cancelled", error="Closed with its parent", by_parent=not is_abrupt), by
        )
        await _settle_own(tx, child)


async def settle(tx: Transaction, run: Run) -> Outstanding:
    """Bring the status of the run and of its parents up to date, and answer those who wait for a rest.

    A run that fails, is refused or is closed by its parent is over only when each write in flight has an
    outcome. One that an operator cancels is over at once, and its dispatches show what became of them.
    """
    before = run.status
    outstanding = await _settle_own(tx, run)
    if run.parent_id and run.status != before and not {before, run.status} <= set(MOVING):
        await settle(tx, await tx.runs.get(run.parent_id))
    return outstanding


async def _settle_own(tx: Transaction, run: Run) -> Outstanding:
    before = run.status
    if run.ending:
        await inbox.discard_pending(tx, run.id)
    events = [] if run.ending else await inbox.pending(tx, run.id)
    live = await pauses.own_live_pauses(tx.sql, run.id)
    dispatches = await unsettled(tx, run.id)
    under_way = [dispatch for dispatch in dispatches if dispatch.status in UNDER_WAY]
    is_stirring = any(pause.status != PauseStatus.OPEN or pause.kind == PauseKind.BACKOFF for pause in live)

    if run.ending and (_is_abrupt(run) or not (dispatches or await _has_child(tx, run, LIVE))):
        await _finish(tx, run)
    elif run.busy or events or under_way or is_stirring or await _has_child(tx, run, MOVING):
        run.status = RunStatus.RUNNING
    else:
        run.status = RunStatus.PAUSED

    async def rest() -> JsonObject:
        return (await rest_of(tx.sql, run)).as_json()

    if run.status not in (before, RunStatus.RUNNING):
        kind = run.status if run.status in (RunStatus.PAUSED, RunStatus.FAILED) else "finished"
        tx.news.append((run.id, f"A run of '{run.flow_name}' is {run.status}"))
        await announce(tx, f"run.{kind}", run, status=run.status)
    if run.status != RunStatus.RUNNING:
        await inbox.answer(tx, run.id, rest)
    return Outstanding(events, live, under_way)


def _is_abrupt(run: Run) -> bool:
    ending = run.ending or {}
    return ending.get("status") == RunStatus.CANCELLED and not ending.get("by_parent")


async def _has_child(tx: Transaction, run: Run, statuses: tuple[str, ...]) -> bool:
    if not run.has_children:
        return False
    await tx.runs.flush()
    children = tables.runs.c
    query = select(children.id).where(children.parent_id == run.id, children.status.in_(statuses)).limit(1)
    return await tx.sql.scalar(query) is not None


async def _finish(tx: Transaction, run: Run) -> None:
    if run.is_over or not run.ending:
        return
    run.status, run.completed_at = run.ending["status"], now()
    if tx.checkpointing != run.id:
        await inbox.post(tx, run.id, inbox.new_event(EventKind.CANCEL))  # wakes its workflow to finish
    if workflow_id := run.trigger.get("workflowId"):
        await inbox.report(tx, run.id, workflow_id)
    if run.parent_id and not (parent := await tx.runs.get(run.parent_id)).ending:
        await inbox.post(tx, parent.id, report_of(run, parent))


def report_of(child: Run, parent: Run) -> Event:
    """What a run that is over tells its parent."""
    ending = msgspec.convert(child.ending, Ending)
    if ending.status == "completed":
        counts = {name: child.summary[name] for name in ("selected", "acted") if child.summary[name]}
        result = {
            "output": ending.output,
            "wasApproved": ending.was_approved,
            "wasAnswered": ending.was_answered,
            "hasPaused": child.epoch > 0,
            "written": ending.written if child.stored_record == parent.stored_record else {},
            "counts": counts,
        }
        return inbox.new_event(EventKind.RESULT, child.id, result)
    kind: FailureKind = (
        ending.cause if ending.cause in (FailureKind.NESTING, FailureKind.REFUSAL) else FailureKind.ERROR
    )
    if _is_abrupt(child):
        kind = FailureKind.GUARD  # an operator's cancel is not for a fault edge or a retry to undo
    said = (
        ending.error
        if kind is FailureKind.NESTING
        else f"Flow '{child.flow_name}' {child.status}: {ending.error}"
    )
    return inbox.failure(child.id, said or "", kind)
