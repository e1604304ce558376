"""Cancelling a run."""

from pausegate.audit.log import append
from pausegate.directory.tokens import Caller
from pausegate.interpreter.messages import Ending
from pausegate.runs.context import Context, Transaction
from pausegate.runs.lifecycle import end_run, settle
from pausegate.runs.run import Run, RunStatus, of_flow


async def cancel_paused(
    context: Context, caller: Caller, flow_name: str, run_id: str, reason: str | None
) -> bool:
    """False if the run is not paused, as when a resume or decision has claimed its pause first."""
    caller.require_admin("cancel a run")
    async with context.transaction() as tx:
        run = of_flow(await tx.runs.find(run_id), flow_name, run_id)
        if run.status != RunStatus.PAUSED:
            return False
        await cancel_run(tx, run, caller.id, reason or f"Cancelled by {caller.id}")
        await settle(tx, run)
    return True


async def cancel_run(tx: Transaction, run: Run, by: str | None, reason: str) -> None:
    await append(tx.sql, run.root_id, "cancel_run", by, run_id=run.id, comment=reason)
    await end_run(tx, run, Ending("cancelled", error=reason), by)
