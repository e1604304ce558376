"""Cancelling a run."""

from sqlalchemy.ext.asyncio import AsyncConnection

from pausegate.audit.log import append
from pausegate.directory.callers import Action, Caller
from pausegate.dispatch.ledger import UNSETTLED, columns
from pausegate.dispatch.reading import DispatchView, dispatches_of
from pausegate.interpreter.messages import Ending
from pausegate.runs.context import Context, Transaction
from pausegate.runs.findings import finding_of
from pausegate.runs.lifecycle import end_run, settle
from pausegate.runs.run import Run, RunStatus, family_below, of_flow


async def cancel(
    context: Context, caller: Caller, flow_name: str, run_id: str, reason: str | None
) -> tuple[bool, list[DispatchView]]:
    """Whether it was cancelled, and the writes of it and its children whose outcome is open.

    A run is cancelled while it is paused, stuck or waits for a call, and not while it moves.
    """
    caller.require(Action.REPAIR)
    async with context.transaction() as tx:
        run = of_flow(await tx.runs.find(run_id), flow_name, run_id)
        if is_cancelled := await is_cancellable(tx.sql, run):
            await cancel_run(tx, run, caller.id, reason or f"Cancelled by {caller.id}")
            await settle(tx, run)
        return is_cancelled, await _unsettled(tx.sql, run)


async def is_cancellable(sql: AsyncConnection, run: Run) -> bool:
    return run.status == RunStatus.PAUSED or (
        not run.is_over and bool(await finding_of(sql, run.id) or await _unsettled(sql, run))
    )


async def _unsettled(sql: AsyncConnection, run: Run) -> list[DispatchView]:
    return await dispatches_of(sql, family_below(run), columns.status.in_(UNSETTLED))


async def cancel_run(tx: Transaction, run: Run, by: str | None, reason: str) -> None:
    await append(tx.sql, run.root_id, "cancel_run", by, run_id=run.id, comment=reason)
    await end_run(tx, run, Ending("cancelled", error=reason), by)
