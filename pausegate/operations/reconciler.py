"""Compares live runs with their workflows in Temporal. It only reports, so a wrong address harms no run."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

from more_itertools import sliced
from sqlalchemy import Select, delete, exists, select
from temporalio.client import WorkflowExecutionStatus
from temporalio.service import RPCError, RPCStatusCode

from pausegate.errors import StoreUnavailable
from pausegate.runs.context import Context, now
from pausegate.runs.findings import Finding, FindingKind, is_current
from pausegate.runs.inbox import HEAD_START, IS_UNAPPLIED
from pausegate.runs.turns import WORKFLOW
from pausegate.store.database import upsert
from pausegate.store.tables import findings, inbox, runs

# Five runs a second keep an idle worker idle.
BATCH, ROUND_SECONDS = 20, 4
FAILED_TASKS = 3
RPC_LIMIT = timedelta(seconds=10)
# Temporal's index lags behind its histories, and its clock is not ours.
OVERLAP = timedelta(minutes=1)
_GOING = (WorkflowExecutionStatus.RUNNING, WorkflowExecutionStatus.CONTINUED_AS_NEW)


async def reconcile(context: Context) -> None:
    """Runs until cancelled."""
    reconciler = Reconciler(context)
    while True:
        await asyncio.sleep(ROUND_SECONDS)
        for check in (reconciler.check_unanswered, reconciler.check_cut_short, reconciler.check_next_in_turn):
            with suppress(StoreUnavailable, RPCError):
                await check()


@dataclass
class Reconciler:
    context: Context
    last_in_turn: str = ""
    # A worker that starts looks back over the time in which none may have run.
    listed_until: datetime = field(default_factory=lambda: now() - timedelta(days=7))
    listed_last: set[tuple[str, str]] = field(default_factory=set)

    async def check_unanswered(self) -> None:
        """Those that have not taken what they were sent."""
        unanswered = select(inbox.c.run_id).where(IS_UNAPPLIED, inbox.c.created_at < now() - HEAD_START)
        await self._check(_unreported().where(runs.c.id.in_(unanswered)))

    async def check_cut_short(self) -> None:
        """Those that Temporal lists as ended by force. So they are found soon, however many runs are live."""
        began, since = now(), (self.listed_until - OVERLAP).isoformat()
        ended = "ExecutionStatus IN ('Terminated', 'TimedOut', 'Failed')"
        query = f"WorkflowType = '{WORKFLOW}' AND {ended} AND CloseTime > '{since}'"
        executions = self.context.temporal.list_workflows(query, rpc_timeout=RPC_LIMIT)
        listed = {(each.id, each.run_id) async for each in executions}
        for some in sliced([run_id for run_id, _ in listed - self.listed_last], BATCH):
            await self._check(_unreported().where(runs.c.id.in_(some)))
        self.listed_until, self.listed_last = began, listed

    async def check_next_in_turn(self) -> None:
        checked = await self._check(_live().where(runs.c.id > self.last_in_turn).order_by(runs.c.id))
        self.last_in_turn = checked[-1] if len(checked) == BATCH else ""

    async def _check(self, query: Select[*tuple[Any, ...]]) -> list[str]:
        async with self.context.database.read() as sql:
            rows = (await sql.execute(query)).all()
        for run_id, head, reported in rows:
            found = await _examine(self.context, run_id, has_begun=head is not None)
            if (found and found.kind) == reported:
                continue
            async with self.context.database.transaction() as sql:
                if found:
                    row = {"run_id": run_id, "head": head, "found_at": now(), **vars(found)}
                    await sql.execute(upsert(sql, findings), row)
                else:
                    await sql.execute(delete(findings).filter_by(run_id=run_id))
        return [row.id for row in rows]


def _live() -> Select[*tuple[Any, ...]]:
    reported = select(findings.c.kind).where(is_current()).scalar_subquery()
    return select(runs.c.id, runs.c.head, reported).where(runs.c.completed_at.is_(None)).limit(BATCH)


def _unreported() -> Select[*tuple[Any, ...]]:
    return _live().where(~exists().where(is_current()))


async def _examine(context: Context, run_id: str, *, has_begun: bool) -> Finding | None:
    try:
        seen = await context.temporal.get_workflow_handle(run_id).describe(rpc_timeout=RPC_LIMIT)
    except RPCError as error:
        if error.status is not RPCStatusCode.NOT_FOUND:
            raise
        return Finding(FindingKind.LOST, "Temporal has no such workflow") if has_begun else None
    if seen.status is WorkflowExecutionStatus.COMPLETED:
        problem = "Its workflow has finished in Temporal: the database may have been restored"
        return Finding(FindingKind.LOST, problem, is_ahead=True)
    if seen.status and seen.status not in _GOING:
        return Finding(
            FindingKind.LOST, f"Its workflow is {seen.status.name.lower().replace('_', ' ')} in Temporal"
        )
    if seen.raw_description.pending_workflow_task.attempt > FAILED_TASKS:
        return Finding(
            FindingKind.CANNOT_REPLAY, "Its workflow task keeps failing; the workers' logs say why"
        )
    return None
