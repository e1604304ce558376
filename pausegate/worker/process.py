"""Runs a Temporal worker until it is told to stop."""

import asyncio
import logging
from datetime import timedelta

from temporalio.client import Client
from temporalio.worker import Worker
from temporalio.worker.workflow_sandbox import SandboxedWorkflowRunner, SandboxRestrictions

from pausegate.activities.run_activities import RunActivities
from pausegate.dispatch.releasing import release_held
from pausegate.dispatch.scripts import Functions
from pausegate.runs.context import Context
from pausegate.runs.courier import connect_temporal
from pausegate.triggers.timetable import keep_schedules
from pausegate.workflows.run import RunWorkflow
from pausegate.workflows.tick import TickWorkflow

logger = logging.getLogger(__name__)

# Long enough for a write with the default time limit to get its answer and record it.
SHUTDOWN_GRACE = timedelta(seconds=35)


def workflow_runner() -> SandboxedWorkflowRunner:
    # Importing these afresh for each run would cost more than the run itself.
    shared = ("pausegate", "pydantic", "pydantic_core", "msgspec", "cel_expr_python")
    return SandboxedWorkflowRunner(SandboxRestrictions.default.with_passthrough_modules(*shared))


async def work(
    context: Context,
    temporal_address: str | None,
    functions: Functions,
    polling: asyncio.Event,
    stop: asyncio.Event,
) -> None:
    """Waits for Temporal if it is not up yet. On `stop`, lets the writes in flight finish."""
    client = await _connect(context, temporal_address, stop)
    if client is None:
        return
    worker = Worker(
        client,
        task_queue=context.settings.task_queue,
        workflows=[RunWorkflow, TickWorkflow],
        activities=RunActivities(context, functions).all(),
        workflow_runner=workflow_runner(),
        sticky_queue_schedule_to_start_timeout=timedelta(seconds=context.settings.sticky_queue_seconds),
        # Each open poll of a frozen worker swallows one retry, until its heartbeat is missed.
        max_concurrent_activity_task_polls=2,
        max_heartbeat_throttle_interval=timedelta(seconds=2),
        graceful_shutdown_timeout=SHUTDOWN_GRACE,
    )
    async with worker, asyncio.TaskGroup() as chores:
        tasks = [
            chores.create_task(chore) for chore in (keep_schedules(context, client), release_held(context))
        ]
        logger.info("Worker polling task queue '%s' in namespace '%s'", worker.task_queue, client.namespace)
        polling.set()
        await stop.wait()
        polling.clear()
        for task in tasks:
            task.cancel()
    logger.info("Worker stopped")


async def _connect(context: Context, address: str | None, stop: asyncio.Event) -> Client | None:
    while not stop.is_set():
        try:
            return await connect_temporal(context.database, address, lazy=False)
        except RuntimeError as error:
            logger.warning("Waiting for Temporal: %s", error)
            await asyncio.sleep(1)
    return None
