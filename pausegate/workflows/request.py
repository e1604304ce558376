"""The child workflow through which a team's own workflow runs a flow, and waits for its end."""

import asyncio
from contextlib import suppress
from datetime import timedelta

from temporalio import workflow
from temporalio.common import RawValue
from temporalio.exceptions import ActivityError

from pausegate.runs.turns import (
    CANCEL_REQUESTED,
    READ_OUTCOME,
    REQUEST_WORKFLOW,
    RUN_ENDED_SIGNAL,
    START_REQUESTED,
)
from pausegate.workflows.run import FOREVER

# In case the signal is lost.
RECHECK = timedelta(days=1)


@workflow.defn(name=REQUEST_WORKFLOW)
class RequestWorkflow:
    def __init__(self) -> None:
        self._should_look = False

    @workflow.signal(name=RUN_ENDED_SIGNAL)
    def on_run_ended(self) -> None:
        """Anyone can send it, so the outcome is read from the database."""
        self._should_look = True

    @workflow.run
    async def run(self, request: RawValue) -> RawValue:
        # It outlasts a reset, and no later workflow with the same id has it.
        token = workflow.info().first_execution_run_id
        starting = asyncio.create_task(_activity(START_REQUESTED, token, request))
        try:
            outcome = await asyncio.shield(starting)
            while outcome.payload.data == b"null":
                with suppress(TimeoutError):
                    await workflow.wait_condition(lambda: self._should_look, timeout=RECHECK)
                self._should_look = False
                outcome = await asyncio.shield(_activity(READ_OUTCOME, token))
        except asyncio.CancelledError:
            starting.cancel()
            await workflow.wait([starting])
            await _activity(CANCEL_REQUESTED, token)
            raise
        except ActivityError as refusal:
            raise refusal.cause or refusal from None
        return outcome


async def _activity(name: str, *arguments: object) -> RawValue:
    result: RawValue = await workflow.execute_activity(
        name,
        args=arguments,
        result_type=RawValue,
        start_to_close_timeout=timedelta(seconds=30),
        retry_policy=FOREVER,
        cancellation_type=workflow.ActivityCancellationType.WAIT_CANCELLATION_COMPLETED,
    )
    return result
