"""Brings Temporal and the database into step, after either or both were restored from a backup."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Literal

from more_itertools import sliced
from sqlalchemy import ColumnElement, RowMapping, exists, func, select, update
from temporalio.api.common.v1 import WorkflowExecution
from temporalio.api.workflowservice.v1 import GetWorkflowExecutionHistoryReverseRequest
from temporalio.service import RPCError, RPCStatusCode

from pausegate.audit.log import note_change
from pausegate.dispatch.brakes import set_brake
from pausegate.dispatch.ledger import UNDER_WAY
from pausegate.errors import StoreUnavailable
from pausegate.runs.context import Context, now
from pausegate.runs.courier import TEMPORAL_ERRORS
from pausegate.runs.forgetting import note_forgetting
from pausegate.runs.run import RunStatus, find_run
from pausegate.runs.turns import WORKFLOW
from pausegate.store.batches import batches
from pausegate.store.tables import dispatches, flows, inbox, runs

Restored = Literal["database", "temporal", "both"]

CLOCK_SKEW = timedelta(seconds=2)
AT_ONCE = 20


@dataclass
class Recovery:
    rebuilt: int = 0
    in_doubt: set[str] = field(default_factory=set)
    # Workflows of runs that began after the backup.
    unknown: list[str] = field(default_factory=list)


async def recover(context: Context, restored: Restored, by: str) -> Recovery:
    """No API process or worker may be running. It can be repeated."""
    recovery = Recovery()
    try:
        if restored != "temporal":
            await _doubt_what_was_forgotten(context, recovery, restored == "database", by)
        async for some in _runs(context, runs.c.completed_at.is_(None)):
            await asyncio.gather(
                *(context.courier.replace_workflow(run["id"], run["flow_name"]) for run in some)
            )
            recovery.rebuilt += len(some)
    except TEMPORAL_ERRORS as error:
        raise StoreUnavailable(f"Temporal cannot be reached: {error}") from error
    async with context.database.transaction() as sql:
        await note_change(sql, "installation", "recover", by, restored=restored, rebuilt=recovery.rebuilt)
    return recovery


async def _doubt_what_was_forgotten(
    context: Context, recovery: Recovery, temporal_knows: bool, by: str
) -> None:
    async with context.database.transaction() as sql:
        backed_up_at = (
            await sql.scalar(select(func.max(inbox.c.created_at))) or datetime.fromtimestamp(0, UTC)
        ) - CLOCK_SKEW
        # A cancel or a brake may be among what is forgotten.
        await set_brake(sql, "all", "The database was restored", by=by)
        # Else every schedule would start again what it has started since.
        await sql.execute(update(flows).where(flows.c.fired_through.is_not(None)).values(fired_through=now()))

    async def may_have_moved(run: RowMapping) -> bool:
        if not temporal_knows or run["is_sending"]:
            return True
        moved_at = await _last_event_at(context, run["id"])
        return moved_at is None or moved_at > backed_up_at

    # A failed run may have been retried since, and can be retried again.
    can_move = runs.c.completed_at.is_(None) | (
        (runs.c.status == RunStatus.FAILED) & runs.c.pruned_at.is_(None)
    )
    async for some in _runs(context, can_move):
        for run, has_moved in zip(some, await asyncio.gather(*map(may_have_moved, some)), strict=True):
            if has_moved:
                async with context.transaction() as tx:
                    await note_forgetting(tx, await tx.runs.get(run["id"]), by)
                recovery.in_doubt.add(run["root_id"])

    queue = context.settings.task_queue.replace("\\", "\\\\").replace("'", "\\'")
    since = (
        f"WorkflowType = '{WORKFLOW}' AND TaskQueue = '{queue}' AND StartTime > '{backed_up_at.isoformat()}'"
    )
    async for workflow in context.temporal.list_workflows(since):
        async with context.database.read() as sql:
            if await find_run(sql, workflow.id):
                continue
        recovery.unknown.append(workflow.id)
        if workflow.close_time is None:
            with suppress(RPCError):  # it has just ended, or will when it finds no run
                await context.temporal.get_workflow_handle(workflow.id).terminate(
                    reason="The database was restored"
                )


async def _runs(context: Context, condition: ColumnElement[bool]) -> AsyncIterator[Sequence[RowMapping]]:
    is_sending = exists().where(dispatches.c.run_id == runs.c.id, dispatches.c.status.in_(UNDER_WAY))
    query = select(runs.c.id, runs.c.root_id, runs.c.flow_name, is_sending.label("is_sending")).where(
        condition
    )
    async for rows in batches(context.database.read, query, [runs.c.id]):
        for some in sliced(rows, AT_ONCE):
            yield some


async def _last_event_at(context: Context, run_id: str) -> datetime | None:
    request = GetWorkflowExecutionHistoryReverseRequest(
        namespace=context.temporal.namespace,
        execution=WorkflowExecution(workflow_id=run_id),
        maximum_page_size=1,
    )
    try:
        answer = await context.temporal.workflow_service.get_workflow_execution_history_reverse(
            request, retry=True
        )
    except RPCError as error:
        if error.status is not RPCStatusCode.NOT_FOUND:
            raise
        return None
    return answer.history.events[0].event_time.ToDatetime(UTC)
