"""Making a run that has ended go on."""

from sqlalchemy import select, update

from pausegate.audit.log import append
from pausegate.directory.callers import Action, Caller
from pausegate.errors import BusinessKeyInUse, InvalidState
from pausegate.interpreter.messages import EventKind, PauseKind
from pausegate.interpreter.rerun import awaited_in
from pausegate.runs import inbox
from pausegate.runs.answers import Ticket, next_rest
from pausegate.runs.context import Context, Transaction
from pausegate.runs.inbox import Waiter
from pausegate.runs.run import Run, RunStatus, of_flow
from pausegate.runs.start import start_event
from pausegate.runs.stored_state import load_state, wind_back
from pausegate.store.tables import pauses, runs


async def revive(tx: Transaction, run: Run, waiter: Waiter | None = None) -> str:
    """Go on from the stored state, asking again for all that it awaited. Returns the event's id."""
    if run.business_key is not None and run.is_over:
        same_key = select(runs.c.id).filter_by(
            flow_name=run.flow_name, business_key=run.business_key, completed_at=None
        )
        if other := await tx.sql.scalar(same_key):
            raise BusinessKeyInUse(f"Run '{other}' now has the business key '{run.business_key}'")
    await inbox.discard_pending(tx, run.id)
    if run.status == RunStatus.FAILED:
        awaited = awaited_in(await load_state(tx.sql, run.id, ["awaiting"]))
        await inbox.undo_failures(tx, run.id, {*awaited, (run.ending or {}).get("failed_effect", "")})
    run.status, run.ending, run.completed_at = RunStatus.RUNNING, None, None
    event = inbox.new_event(EventKind.RETRY, data=(await start_event(tx.sql, run.id)).data)
    await inbox.post(tx, run.id, event, waiter)
    return event.id


async def restore_suspension(
    context: Context, caller: Caller, flow_name: str, run_id: str, reason: str | None
) -> None:
    """Wind a failed run back to the pause that ended last.

    A wait or screen opens again. An approval keeps its decision, and a write that succeeded since then
    is not repeated when the run comes to it again.
    """
    caller.require(Action.REPAIR)
    async with context.transaction() as tx:
        run = of_flow(await tx.runs.find(run_id), flow_name, run_id)
        if not run.is_restorable:
            raise InvalidState(_why_not(run))
        await append(tx.sql, run.root_id, "restore_run", caller.id, run_id=run.id, comment=reason)
        answered = (pauses.c.id == run.last_pause) & (pauses.c.kind != PauseKind.APPROVAL)
        reopened = await tx.sql.execute(update(pauses).where(answered).values(outcome_id=None))
        await inbox.undo_since(tx, run.id, run.last_pause or "", is_reopened=bool(reopened.rowcount))
        await wind_back(tx.sql, run)
        event_id = await revive(tx, run, Waiter(run.id))
    await next_rest(context, Ticket.after(tx, run, event_id))


def _why_not(run: Run) -> str:
    if run.pruned_at:
        return "The run has been pruned"
    if run.status != RunStatus.FAILED:
        return f"Only a failed run can be restored; this one is {run.status}"
    return (
        "A child run goes on only with its parent"
        if run.parent_id
        else "The run failed before any pause had ended"
    )
