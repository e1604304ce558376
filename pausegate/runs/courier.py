"""Carries inbox rows to Temporal."""

import asyncio
import logging
from datetime import timedelta
from enum import Enum, auto
from typing import Any

from temporalio.client import Client
from temporalio.common import WorkflowIDConflictPolicy
from temporalio.exceptions import WorkflowAlreadyStartedError
from temporalio.service import RPCError, RPCStatusCode

from pausegate.errors import StoreUnavailable
from pausegate.interpreter.messages import Event, EventKind
from pausegate.runs.turns import EVENT_SIGNAL, RUN_ENDED_SIGNAL, WORKFLOW, as_payload
from pausegate.settings import Settings

logger = logging.getLogger(__name__)

DELIVERY_SECONDS = 3
# The SDK reports a failed first connection as a RuntimeError.
TEMPORAL_ERRORS = (RPCError, RuntimeError, TimeoutError)


class Delivery(Enum):
    ACCEPTED = auto()
    NO_WORKFLOW = auto()
    UNREACHABLE = auto()


class Courier:
    def __init__(self, client: Client, settings: Settings) -> None:
        self._client = client
        self._settings = settings
        self._under_way: set[asyncio.Task[Delivery]] = set()

    def send(self, run_id: str, event: Event) -> asyncio.Task[Delivery]:
        """Try once, in the background. The relay tries again if this fails or the process dies."""
        task = asyncio.create_task(self._deliver(run_id, event))
        self._under_way.add(task)
        task.add_done_callback(self._under_way.discard)
        return task

    async def replace_workflow(self, run_id: str, flow_name: str) -> None:
        """Start a new one, which goes on from SQL."""
        try:
            async with asyncio.timeout(DELIVERY_SECONDS):
                await self._start_workflow(
                    run_id, flow_name, id_conflict_policy=WorkflowIDConflictPolicy.TERMINATE_EXISTING
                )
        except TEMPORAL_ERRORS as error:
            raise StoreUnavailable(f"Temporal did not take it: {error!r}") from None

    async def drain(self) -> None:
        await asyncio.gather(*self._under_way)

    async def _deliver(self, run_id: str, event: Event) -> Delivery:
        try:
            async with asyncio.timeout(DELIVERY_SECONDS):
                if event.kind in (EventKind.START, EventKind.RETRY):
                    await self._start(run_id, event)
                elif event.kind is EventKind.REPORT:
                    await self._client.get_workflow_handle(event.data["workflowId"]).signal(RUN_ENDED_SIGNAL)
                else:
                    await self._signal(run_id, event)
        except (*TEMPORAL_ERRORS, StoreUnavailable) as error:
            if isinstance(error, RPCError) and error.status is RPCStatusCode.NOT_FOUND:
                return Delivery.NO_WORKFLOW
            logger.warning("Temporal did not take %s yet: %r", event.kind, error, extra={"run_id": run_id})
            return Delivery.UNREACHABLE
        return Delivery.ACCEPTED

    async def _signal(self, run_id: str, event: Event) -> None:
        await self._client.get_workflow_handle(run_id).signal(EVENT_SIGNAL, as_payload(event, run_id))

    async def _start(self, run_id: str, event: Event) -> None:
        # A retry may find the run's workflow closed, or about to close, so it signals and starts in one.
        is_retry = event.kind is EventKind.RETRY
        try:
            await self._start_workflow(
                run_id,
                event.data.get("flow_name"),
                start_signal=EVENT_SIGNAL if is_retry else None,
                start_signal_args=[as_payload(event, run_id)] if is_retry else [],
            )
        except WorkflowAlreadyStartedError:
            await self._signal(run_id, event)  # it may be from before a restore, and asleep

    async def _start_workflow(self, run_id: str, flow_name: str | None, **options: Any) -> None:
        await self._client.start_workflow(
            WORKFLOW,
            run_id,
            id=run_id,
            static_summary=flow_name,
            task_queue=self._settings.task_queue,
            task_timeout=timedelta(seconds=self._settings.workflow_task_seconds),
            **options,
        )
