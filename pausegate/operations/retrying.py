"""What an operator does about a run that has failed, or whose workflow is gone."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Literal

from sqlalchemy import delete

from pausegate.audit.log import append
from pausegate.directory.callers import Action, Caller
from pausegate.errors import InvalidState, PausegateError, StoreUnavailable
from pausegate.interpreter.failures import FailureKind
from pausegate.runs.context import Context
from pausegate.runs.findings import finding_of
from pausegate.runs.forgetting import note_forgetting
from pausegate.runs.repair import revive
from pausegate.runs.run import Run, RunStatus, of_flow
from pausegate.store.database import upsert
from pausegate.store.tables import dismissals, findings
from pausegate.views import View


class Repair(View):
    run_id: str
    outcome: Literal["retried", "rebuilt", "dismissed", "migrated", "movable", "unchanged", "refused"]
    problem: str | None = None
    # Of a migration: the new id of each node that the run is at.
    nodes: dict[str, str] | None = None


Remedy = Callable[[Context, Caller, str, str], Awaitable[Repair]]


async def repair_each(
    context: Context, caller: Caller, remedy: Remedy, run_ids: Sequence[str], reason: str
) -> list[Repair]:
    """One run's refusal does not stop the others."""
    caller.require(Action.REPAIR)
    repairs = []
    for run_id in dict.fromkeys(run_ids):
        try:
            repairs.append(await remedy(context, caller, run_id, reason))
        except StoreUnavailable:
            raise
        except PausegateError as refusal:
            repairs.append(Repair(run_id=run_id, outcome="refused", problem=refusal.message))
    return repairs


async def retry(context: Context, caller: Caller, run_id: str, reason: str) -> Repair:
    async with context.transaction() as tx:
        run = of_flow(await tx.runs.find(run_id), None, run_id)
        if not (found := await finding_of(tx.sql, run_id)):
            if reason_against := why_not_retryable(run):
                raise InvalidState(reason_against)
            await append(tx.sql, run.root_id, "retry_run", caller.id, run_id=run_id, comment=reason)
            await revive(tx, run)
            return Repair(run_id=run_id, outcome="retried")
        if found.is_ahead:
            await note_forgetting(tx, run, caller.id)
        await append(tx.sql, run.root_id, "rebuild_run", caller.id, run_id=run_id, comment=reason)
    await context.courier.replace_workflow(run_id, run.flow_name)
    async with context.database.transaction() as sql:
        await sql.execute(delete(findings).filter_by(run_id=run_id))
    return Repair(run_id=run_id, outcome="rebuilt")


async def dismiss(context: Context, caller: Caller, run_id: str, reason: str) -> Repair:
    async with context.transaction() as tx:
        run = of_flow(await tx.runs.find(run_id), None, run_id)
        if reason_against := why_not_dismissable(run):
            raise InvalidState(reason_against)
        await append(tx.sql, run.root_id, "dismiss_run", caller.id, run_id=run_id, comment=reason)
        await tx.sql.execute(upsert(tx.sql, dismissals), {"run_id": run_id, "failed_at": run.completed_at})
    return Repair(run_id=run_id, outcome="dismissed")


def why_not_dismissable(run: Run) -> str | None:
    if run.status != RunStatus.FAILED:
        return f"The run is {run.status}, and not failed"
    if run.pruned_at:
        return "The run has been pruned"
    return f"A child run goes with its root, {run.root_id}" if run.parent_id else None


def why_not_retryable(run: Run) -> str | None:
    is_guarded = run.may_need_approval and (run.ending or {}).get("cause") == FailureKind.GUARD
    return why_not_dismissable(run) or (
        "A safety check stopped this run, so it cannot go on from there" if is_guarded else None
    )
