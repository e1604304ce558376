"""Putting a run on changed values: its state is replaced by that of a rerun, and its rows follow."""

import asyncio
from collections import Counter
from collections.abc import Collection

import msgspec
from sqlalchemy import delete, select

from pausegate.approvals.case import Case
from pausegate.approvals.closing import supersede
from pausegate.dispatch.ledger import abandon, may_have_written
from pausegate.interpreter.beginning import Trigger
from pausegate.interpreter.draft import plain
from pausegate.interpreter.failures import FailureKind
from pausegate.interpreter.messages import Ending, Event, EventKind, PauseKind
from pausegate.interpreter.recall import Answer
from pausegate.interpreter.rerun import CannotRerun, awaited_in, rerun
from pausegate.interpreter.state import Changes, RunState
from pausegate.interpreter.values import JsonObject, decode_as
from pausegate.runs import inbox, lineage, pauses
from pausegate.runs.context import Transaction, now
from pausegate.runs.inbox import RowStatus, Waiter
from pausegate.runs.lifecycle import close_child, end_run, report_of, settle
from pausegate.runs.pauses import PauseStatus
from pausegate.runs.repair import revive
from pausegate.runs.run import Run, RunStatus, family_below, flow_of
from pausegate.runs.start import start_event, start_event_id
from pausegate.runs.stored_state import load_state, save_changes, save_steps
from pausegate.store import tables
from pausegate.store.database import upsert
from pausegate.store.prepared import Prepared, among

# A rerun holds the run's lock, so it has to be short.
MAX_EVENTS = 10_000
_rows = tables.inbox.c
_FIRST_OF = Prepared(select(_rows.event).where(among(_rows.id, "ids")).order_by(_rows.id).limit(1))


async def first_trigger(tx: Transaction, run: Run) -> Trigger:
    return msgspec.convert((await start_event(tx.sql, run.id)).data, Trigger)


async def current_trigger(tx: Transaction, run: Run) -> Trigger:
    """The trigger with all the changes that the run has taken in."""
    latest = await _FIRST_OF.value(tx.sql, ids=[start_event_id(run.id), _amended_id(run)])
    return msgspec.convert(decode_as(latest, Event).data, Trigger)


async def run_anew(
    tx: Transaction, run: Run, trigger: Trigger, closed: Collection[str] = (), *, is_awaited: bool = False
) -> str | None:
    """Returns the event that sets it moving, or None if it is over. `closed` are pauses to open anew."""
    state, children = await load_state(tx.sql, run.id), await _children(tx, run)
    history, written = await _history(tx, run, children), await _written(tx, run)
    try:
        if len(history) > MAX_EVENTS:
            raise CannotRerun(
                f"a run of more than {MAX_EVENTS:,} calls and pauses cannot be gone through again"
            )
        flow, old = await flow_of(tx.sql, run), await current_trigger(tx, run)
        played = await asyncio.to_thread(rerun, flow, state, old, trigger, history, written)
    except CannotRerun as problem:
        run.completed_at, run.last_pause = None, None
        error = f"The values have changed, and the run cannot go on safely: {problem}"
        await end_run(tx, run, Ending("failed", error=error, cause=FailureKind.GUARD))
        await settle(tx, run)
        return None

    await _close_the_past(tx, run, state, played.state, children, closed)
    await replace_state(tx, run, trigger, played.state)
    await save_steps(tx.sql, run, _new_steps(run, played.steps))
    run.status = RunStatus.RUNNING
    event_id = await revive(tx, run, Waiter(run.id) if is_awaited else None)
    if played.ending:
        await end_run(tx, run, played.ending)
    await settle(tx, run)
    for ancestor in (await tx.runs.line_of(run))[:-1]:
        await settle(tx, ancestor)
    return event_id


async def _children(tx: Transaction, run: Run) -> list[Run]:
    await tx.runs.flush()
    return await tx.runs.load(select(tables.runs).filter_by(parent_id=run.id)) if run.has_children else []


async def _history(tx: Transaction, run: Run, children: list[Run]) -> list[Answer]:
    query = select(_rows.event, _rows.created_at).where(
        _rows.run_id == run.id,
        _rows.status.in_([RowStatus.PENDING, RowStatus.CONSUMED]),
        _rows.target != "",
        ~_rows.target.startswith("run_", autoescape=True),
    )
    rows = await tx.sql.execute(query.order_by(_rows.created_at).limit(MAX_EVENTS + 1))
    answers = [Answer(decode_as(row.event, Event), row.created_at) for row in rows]
    # A child that its parent closed has given no answer, whatever it reported then.
    ended = [child for child in children if child.is_over and not (child.ending or {}).get("by_parent")]
    reports = [Answer(report_of(child, run), child.completed_at or now()) for child in ended]
    return answers + reports


async def _written(tx: Transaction, run: Run) -> set[str]:
    """Its own effects that have written something, and the children under which any has."""
    below = family_below(run)
    records = (
        select(_rows.id, tables.runs.c.lineage)
        .join(tables.runs)
        .where(below, _rows.id.startswith("rec_", autoescape=True))
    )
    calls = (
        select(tables.dispatches.c.id, tables.runs.c.lineage)
        .join(tables.runs)
        .where(below, may_have_written())
    )
    depth = len(lineage.run_ids(run.lineage))
    return {
        [*lineage.run_ids(row.lineage), row.id][depth]
        for row in await tx.sql.execute(records.union_all(calls))
    }


async def _close_the_past(
    tx: Transaction, run: Run, old: RunState, new: RunState, children: list[Run], closed: Collection[str]
) -> None:
    """What is still awaited, as it was, goes on. The rest is closed, and asked for again if it is needed."""
    before, after = awaited_in(old), awaited_in(new)
    for child in children:
        if before.get(child.id) != after.get(child.id):
            await close_child(tx, child)
    await abandon(tx, run.id)
    for case in await Case.pending(tx, run_id=run.id):
        if case.request.pause_id not in after:
            await supersede(case, None)
    for pause in await pauses.own_live_pauses(tx.sql, run.id):
        if pause.status == PauseStatus.CLAIMED:
            await pauses.move(tx, PauseStatus.ENDED, tables.pauses.c.id == pause.id)
        elif pause.kind != PauseKind.UNKNOWN_OUTCOME and (pause.id in closed or pause.id not in after):
            await pauses.move(tx, PauseStatus.CLOSED, tables.pauses.c.id == pause.id)


async def replace_state(tx: Transaction, run: Run, trigger: Trigger, state: RunState) -> None:
    amended = Event(_amended_id(run), EventKind.START, data=plain(trigger))
    await tx.sql.execute(upsert(tx.sql, tables.inbox), inbox.row_of(run.id, amended, RowStatus.CONSUMED))
    await tx.sql.execute(delete(tables.run_state).filter_by(run_id=run.id))
    await save_changes(tx.sql, run, Changes(state))
    # Whatever a workflow holds is out of step, and there is no earlier pause to wind back to.
    run.head, run.last_pause = None, None


def _new_steps(run: Run, steps: list[JsonObject]) -> list[JsonObject]:
    logged: Counter[tuple[str, bool]] = Counter()
    for node in run.summary["nodes"]:
        logged.update({(node["nodeId"], False): node["runs"], (node["nodeId"], True): node["skipped"]})
    new = []
    for step in steps:
        logged[key := (step["nodeId"], step["status"] == "skipped")] -= 1
        new += [step] * (logged[key] < 0)
    return new


def _amended_id(run: Run) -> str:
    return f"amended_{run.id}"  # sorts before the start event's
