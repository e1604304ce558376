"""Attempts at a team's activity or workflow. Each is a workflow with an id of its own, so it starts once."""

import asyncio
from contextlib import suppress
from datetime import timedelta

from temporalio.client import WorkflowFailureError
from temporalio.common import RawValue, WorkflowIDReusePolicy
from temporalio.exceptions import WorkflowAlreadyStartedError
from temporalio.service import RPCError, RPCStatusCode

from pausegate.dispatch.sender import Attempt, Verdict, as_problem, as_value
from pausegate.interpreter.failures import GuardFailure
from pausegate.interpreter.messages import TemporalCall
from pausegate.interpreter.values import decode, encode
from pausegate.runs.context import Context
from pausegate.runs.courier import TEMPORAL_ERRORS
from pausegate.runs.turns import CALL_WORKFLOW, WATCH_SECONDS, as_payload
from pausegate.settings import Settings

# Temporal refuses a payload of more than 2 MB.
MAX_ARGUMENT_BYTES = 1024 * 1024


def require_allowed(settings: Settings, call: TemporalCall) -> None:
    if call.task_queue not in settings.allowed_task_queues or call.task_queue == settings.task_queue:
        raise GuardFailure(f"the task queue '{call.task_queue}' is not in PAUSEGATE_ALLOWED_TASK_QUEUES")
    if len(encode(call.arguments)) > MAX_ARGUMENT_BYTES:
        raise GuardFailure(f"its arguments may have at most {MAX_ARGUMENT_BYTES} bytes")


def execution_id(key: str, attempt: int) -> str:
    return f"pausegate-call-{key}-{attempt}"


async def attend(
    context: Context, call: TemporalCall, workflow_id: str, dispatch_id: str, *, may_start: bool
) -> Attempt | None:
    """Start it unless it has been, and wait a little for its end. None if that has not come yet.

    Without a `dispatch_id` nobody waits for longer, so it is given up after its own time limit.
    """
    client = context.temporal
    try:
        async with asyncio.timeout(WATCH_SECONDS if dispatch_id else (call.limit_ms or 0) / 1000):
            with suppress(WorkflowAlreadyStartedError):
                if may_start:
                    await client.start_workflow(
                        CALL_WORKFLOW,
                        args=[as_payload(call), dispatch_id],
                        id=workflow_id,
                        task_queue=context.settings.task_queue,
                        id_reuse_policy=WorkflowIDReusePolicy.REJECT_DUPLICATE,
                        execution_timeout=None if dispatch_id else timedelta(milliseconds=call.limit_ms or 0),
                        static_summary=call.name,
                    )
            answer: RawValue = await client.get_workflow_handle(workflow_id, result_type=RawValue).result()
    except WorkflowFailureError as error:
        return Attempt(Verdict.UNKNOWN, as_problem(f"its workflow {workflow_id} has ended: {error.cause}"))
    except TEMPORAL_ERRORS as error:
        is_gone = isinstance(error, RPCError) and error.status is RPCStatusCode.NOT_FOUND
        return Attempt(Verdict.UNKNOWN, f"Temporal has no workflow {workflow_id}") if is_gone else None
    report = decode(answer.payload.data)
    if report["verdict"] != Verdict.APPLIED:
        return Attempt(Verdict(report["verdict"]), as_problem(report["problem"]))
    return Attempt(Verdict.APPLIED, output={"response": as_value(report["result"])})
