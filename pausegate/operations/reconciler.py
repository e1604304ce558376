"""Compares live runs with their workflows in Temporal. It only reports, so a wrong address harms no run."""

import asyncio
from contextlib import suppress
from datetime import timedelta

from sqlalchemy import delete, exists, select
from temporalio.client import WorkflowExecutionStatus
from temporalio.service import RPCError, RPCStatusCode

from pausegate.errors import StoreUnavailable
from pausegate.runs.context import Context, now
from pausegate.runs.findings import AHEAD_OF_DATABASE, Finding, is_current
from pausegate.runs.inbox import HEAD_START, IS_UNAPPLIED
from pausegate.store.database import upsert
from pausegate.store.tables import findings, inbox, runs

# Five runs a second keep an idle worker idle.
BATCH, ROUND_SECONDS = 20, 4
FAILED_TASKS = 3
_GOING = (WorkflowExecutionStatus.RUNNING, WorkflowExecutionStatus.CONTINUED_AS_NEW)


async def reconcile(context: Context) -> None:
    """Runs until cancelled."""
    after = ""
    while True:
        await asyncio.sleep(ROUND_SECONDS)
        with suppress(StoreUnavailable, RPCError):
            after = await _check_some(context, after)


async def _check_some(context: Context, after: str) -> str:
    """Those that have not taken what they were sent, and the next in turn. Returns where to go on."""
    live = (
        select(runs.c.id, runs.c.head, select(findings.c.kind).where(is_current()).scalar_subquery())
        .where(runs.c.completed_at.is_(None))
        .limit(BATCH)
    )
    unanswered = select(inbox.c.run_id).where(IS_UNAPPLIED, inbox.c.created_at < now() - HEAD_START)
    async with context.database.read() as sql:
        urgent = (
            await sql.execute(live.where(runs.c.id.in_(unanswered), ~exists().where(is_current())))
        ).all()
        in_turn = (await sql.execute(live.where(runs.c.id > after).order_by(runs.c.id))).all()
    for run_id, head, reported in dict.fromkeys([*urgent, *in_turn]):
        found = await _examine(context, run_id, has_begun=head is not None)
        if (found and found[0]) == reported:
            continue
        async with context.database.transaction() as sql:
            if found:
                row = {
                    "run_id": run_id,
                    "head": head,
                    "kind": found[0],
                    "problem": found[1],
                    "found_at": now(),
                }
                await sql.execute(upsert(sql, findings), row)
            else:
                await sql.execute(delete(findings).filter_by(run_id=run_id))
    return in_turn[-1].id if len(in_turn) == BATCH else ""


async def _examine(context: Context, run_id: str, *, has_begun: bool) -> tuple[Finding, str] | None:
    try:
        seen = await context.temporal.get_workflow_handle(run_id).describe(rpc_timeout=timedelta(seconds=10))
    except RPCError as error:
        if error.status is not RPCStatusCode.NOT_FOUND:
            raise
        return (Finding.LOST, "Temporal has no such workflow") if has_begun else None
    if seen.status is WorkflowExecutionStatus.COMPLETED:
        return Finding.LOST, AHEAD_OF_DATABASE
    if seen.status and seen.status not in _GOING:
        return Finding.LOST, f"Its workflow is {seen.status.name.lower().replace('_', ' ')} in Temporal"
    if seen.raw_description.pending_workflow_task.attempt > FAILED_TASKS:
        return Finding.CANNOT_REPLAY, "Its workflow task keeps failing; the workers' logs say why"
    return None
