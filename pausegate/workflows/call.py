"""Runs one attempt at a team's activity or workflow, and says what is known of its effect."""

from datetime import timedelta
from typing import cast

from temporalio import workflow
from temporalio.common import RawValue, RetryPolicy, WorkflowIDReusePolicy
from temporalio.exceptions import ActivityError, ApplicationError, FailureError, TimeoutError, TimeoutType

from pausegate.interpreter import values
from pausegate.interpreter.messages import TemporalCall
from pausegate.runs.turns import CALL_ENDED, CALL_WORKFLOW, WATCH_SECONDS, as_payload
from pausegate.workflows.run import FOREVER

# A call that waits longer for a worker is taken back, so that it is checked again before it runs.
PICKUP = timedelta(seconds=15)


@workflow.defn(name=CALL_WORKFLOW)
class CallWorkflow:
    @workflow.run
    async def run(self, asked: RawValue, dispatch_id: str) -> RawValue:
        try:
            result = await _call(values.decode_as(asked.payload.data, TemporalCall))
            report = {
                "verdict": "applied",
                "result": result.payload.data.decode(errors="replace") if result else "",
            }
        except FailureError as error:
            cause = error.cause or error
            is_refusal = isinstance(cause, ApplicationError) and cause.non_retryable
            report = {"verdict": "not_applied" if is_refusal else "unknown", "problem": str(cause)}
            if (
                isinstance(cause, TimeoutError)
                and cause.type is TimeoutType.SCHEDULE_TO_START
                and isinstance(error, ActivityError)
            ):
                report = {"verdict": "not_started", "problem": "no worker has taken it from its task queue"}
        if dispatch_id and workflow.now() - workflow.info().workflow_start_time > timedelta(
            seconds=WATCH_SECONDS / 2
        ):
            await workflow.execute_activity(
                CALL_ENDED, dispatch_id, start_to_close_timeout=timedelta(seconds=30), retry_policy=FOREVER
            )
        return as_payload(report)


async def _call(call: TemporalCall) -> RawValue | None:
    arguments, limit = (
        [as_payload(argument) for argument in call.arguments],
        call.limit_ms and timedelta(milliseconds=call.limit_ms),
    )
    if call.kind == "activity":
        # One attempt: the envelope decides whether there may be another.
        result = await workflow.execute_activity(
            call.name,
            args=arguments,
            task_queue=call.task_queue,
            result_type=RawValue,
            schedule_to_start_timeout=PICKUP,
            start_to_close_timeout=limit or None,
            retry_policy=RetryPolicy(maximum_attempts=1),
        )
    else:
        result = await workflow.execute_child_workflow(
            call.name,
            args=arguments,
            id=workflow.info().workflow_id.removeprefix("pausegate-call-"),
            task_queue=call.task_queue,
            result_type=RawValue,
            execution_timeout=limit or None,
            id_reuse_policy=WorkflowIDReusePolicy.REJECT_DUPLICATE,
            parent_close_policy=workflow.ParentClosePolicy.ABANDON,
        )
    return cast(RawValue | None, result)
