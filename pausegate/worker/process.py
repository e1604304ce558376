"""Runs Pausegate's Temporal worker, and the chores that go with it."""

import asyncio
import logging
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from datetime import timedelta
from functools import partial

from temporalio.client import Client
from temporalio.service import RPCError, RPCStatusCode
from temporalio.worker import Interceptor, Worker, WorkflowInstance, WorkflowInstanceDetails
from temporalio.worker.workflow_sandbox import SandboxedWorkflowRunner, SandboxRestrictions

from pausegate.activities.outside_activities import OutsideActivities
from pausegate.activities.run_activities import RunActivities
from pausegate.approvals.reseating import follow_directory
from pausegate.dispatch.releasing import release_held
from pausegate.errors import SetupError, StoreUnavailable
from pausegate.notifications.outbox import deliver_notifications
from pausegate.operations.readiness import is_queue_shared, worker_identity
from pausegate.operations.reconciler import reconcile
from pausegate.operations.retention import keep_pruning
from pausegate.runs.connecting import connect_temporal
from pausegate.runs.context import Context
from pausegate.runs.courier import TEMPORAL_ERRORS
from pausegate.runs.large_payloads import is_only_codec
from pausegate.runs.turns import SEARCH_ATTRIBUTES
from pausegate.store.chores import alongside, poll
from pausegate.triggers.timetable import keep_schedules
from pausegate.workflows.call import CallWorkflow
from pausegate.workflows.request import RequestWorkflow
from pausegate.workflows.run import RunWorkflow
from pausegate.workflows.tick import TickWorkflow

logger = logging.getLogger(__name__)

# Long enough for a write with the default time limit to get its answer and record it.
SHUTDOWN_GRACE = timedelta(seconds=35)
# Importing these afresh for each run would cost more than the run itself.
SHARED_MODULES = ("pausegate", "pydantic", "pydantic_core", "msgspec", "cel_expr_python")
RESEAT_SECONDS = 30
CONFIRM_SECONDS = 10
QUEUE_IS_SHARED = "Another installation polls the task queue '%s': set PAUSEGATE_TASK_QUEUE"
WORKFLOWS = [RunWorkflow, TickWorkflow, CallWorkflow, RequestWorkflow]


class _ContextFreeRunner(SandboxedWorkflowRunner):
    """Asking the sandbox for each payload's context takes a tenth of a worker's time."""

    def create_instance(self, det: WorkflowInstanceDetails) -> WorkflowInstance:
        instance = super().create_instance(det)
        instance.get_serialization_context = lambda command_info: None  # type: ignore[method-assign]
        return instance


def workflow_runner(*, has_team_codec: bool = True) -> SandboxedWorkflowRunner:
    """Only a team's own codec may need to know the context."""
    kind = SandboxedWorkflowRunner if has_team_codec else _ContextFreeRunner
    return kind(SandboxRestrictions.default.with_passthrough_modules(*SHARED_MODULES))


@asynccontextmanager
async def working(context: Context, client: Client) -> AsyncIterator[None]:
    """Leaving it lets the writes in flight finish."""
    settings = context.settings
    if settings.search_attributes:
        await _require_search_attributes(client)
    identity = await _wait_for_own_queue(context)
    of_client: Sequence[object] = client.config(active_config=True)["interceptors"]
    worker = Worker(
        client,
        task_queue=settings.task_queue,
        identity=identity,
        workflows=WORKFLOWS,
        activities=[*RunActivities(context).all(), *OutsideActivities(context).all()],
        workflow_runner=workflow_runner(has_team_codec=not is_only_codec(client.data_converter)),
        # One that is the client's too comes with the client.
        interceptors=[
            each
            for each in context.setup.interceptors
            if isinstance(each, Interceptor) and each not in of_client
        ],
        max_cached_workflows=settings.cached_workflows,
        sticky_queue_schedule_to_start_timeout=timedelta(seconds=settings.sticky_queue_seconds),
        # Each open poll of a frozen worker swallows one retry, until its heartbeat is missed.
        max_concurrent_activity_task_polls=2,
        max_heartbeat_throttle_interval=timedelta(seconds=2),
        graceful_shutdown_timeout=SHUTDOWN_GRACE,
    )
    # In case the process that changed the directory died before the seats had followed.
    reseating = poll(partial(follow_directory, context), 1, RESEAT_SECONDS)
    outbox = deliver_notifications(settings, context.database, context.directory)
    async with (
        alongside(
            _confirm_own_queue(context),
            keep_schedules(context, client),
            release_held(context),
            reconcile(context),
            keep_pruning(context),
            reseating,
            outbox,
        ),
        worker,
    ):
        logger.info("Worker polling task queue '%s' in namespace '%s'", worker.task_queue, client.namespace)
        yield
    logger.info("Worker stopped")


async def work(
    context: Context, temporal_address: str | None, polling: asyncio.Event, stop: asyncio.Event
) -> None:
    """Waits for Temporal if it is not up yet, and works until `stop`."""
    starting, stopping = (
        asyncio.create_task(_start(context, temporal_address)),
        asyncio.create_task(stop.wait()),
    )
    await asyncio.wait([starting, stopping], return_when=asyncio.FIRST_COMPLETED)
    if not starting.cancel():
        async with working(context, starting.result()):
            polling.set()
            await stopping
            polling.clear()


async def _start(context: Context, temporal_address: str | None) -> Client:
    while True:
        try:
            client = await connect_temporal(context.database, context.setup, temporal_address, lazy=False)
        except RuntimeError as error:
            logger.warning("Waiting for Temporal: %s", error)
            await asyncio.sleep(1)
        else:
            await _wait_for_own_queue(context)
            return client


async def _wait_for_own_queue(context: Context) -> str:
    """Returns the worker's identity."""
    while True:
        with suppress(StoreUnavailable, *TEMPORAL_ERRORS):
            if not await is_queue_shared(context):
                return await worker_identity(context)
            logger.error(QUEUE_IS_SHARED, context.settings.task_queue)
        await asyncio.sleep(1)


async def _confirm_own_queue(context: Context) -> None:
    """Two installations that start together both find the queue free."""
    for _ in range(CONFIRM_SECONDS):
        await asyncio.sleep(1)
        with suppress(StoreUnavailable, *TEMPORAL_ERRORS):
            if await is_queue_shared(context):
                raise SetupError(QUEUE_IS_SHARED % context.settings.task_queue)


async def _require_search_attributes(client: Client) -> None:
    """Else every workflow task that sets one would fail."""
    for name in SEARCH_ATTRIBUTES:
        try:
            await client.count_workflows(f"{name} = ''")
        except RPCError as error:
            if error.status is not RPCStatusCode.INVALID_ARGUMENT:
                raise
            raise SetupError(
                f"Run `temporal operator search-attribute create --name {name} --type KeywordList`"
            ) from None
