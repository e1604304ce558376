"""Cancelling a run."""

from pausegate.approvals.audit import record
from pausegate.directory.tokens import Caller
from pausegate.interpreter.messages import Ending, EventKind
from pausegate.runs import inbox
from pausegate.runs.context import Context, Transaction
from pausegate.runs.inbox import Road
from pausegate.runs.lifecycle import end_run, settle
from pausegate.runs.run import Run, RunStatus, require_run, save_run


async def cancel_paused(
    context: Context, caller: Caller, flow_name: str, run_id: str, reason: str | None
) -> bool:
    """False if the run is not paused, as when a resume or decision has claimed its pause first."""
    caller.require_admin("cancel a run")
    async with context.transaction() as tx:
        run = await require_run(tx.sql, flow_name, run_id, lock=True)
        if run.status != RunStatus.PAUSED:
            return False
        await cancel_run(tx, run, caller.id, reason or f"Cancelled by {caller.id}")
        await inbox.post(tx, run.id, inbox.new_event(EventKind.CANCEL), Road.SIGNAL)
        await settle(tx, run)
        await save_run(tx.sql, run)
    return True


async def cancel_run(tx: Transaction, run: Run, by: str | None, reason: str) -> None:
    await record(tx, "cancel_run", by, run_id=run.id, comment=reason)
    await end_run(tx, run, Ending("cancelled", error=reason), by)
