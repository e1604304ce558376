"""For calling Pausegate from your own workflows. See docs/calling.md."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

from msgspec import Struct
from temporalio import workflow
from temporalio.common import RawValue
from temporalio.exceptions import ApplicationError

from pausegate.interpreter.values import decode_as
from pausegate.runs.turns import REQUEST_WORKFLOW, as_payload

__all__ = ["Approval", "FlowResult", "Vote", "request_approval", "run_flow"]


class Vote(Struct, frozen=True, rename="camel"):
    voter: str | None
    decision: str
    at: str
    comment: str | None


class Approval(Struct, frozen=True, rename="camel"):
    request_id: str
    run_id: str
    node_id: str
    status: str
    snapshot_hash: str
    votes: list[Vote]
    outputs: dict[str, Any]

    @property
    def approved(self) -> bool:
        return self.status == "approved"


class FlowResult(Struct, frozen=True, rename="camel"):
    """`skipped` means that the start condition was false, and there is no run."""

    status: Literal["completed", "refused", "failed", "cancelled", "skipped"]
    run_id: str | None = None
    output: dict[str, Any] = {}
    error: str | None = None
    approvals: list[Approval] = []


async def run_flow(
    name: str,
    params: Mapping[str, Any] | None = None,
    *,
    record: tuple[str, str] | None = None,
    submitted_by: str | None = None,
    business_key: str | None = None,
    task_queue: str = "pausegate",
) -> FlowResult:
    """Run a flow to its end. `record` is an object and an id. Cancelling this cancels the run."""
    about = record and {"object": record[0], "id": record[1]}
    request = {"flow": name, "params": dict(params or {}), "record": about, "businessKey": business_key}
    return await _ask(request | {"submittedBy": submitted_by}, task_queue)


async def request_approval(
    subject: Mapping[str, Any],
    approvers: Sequence[str],
    *,
    submitted_by: str | None = None,
    rules: Mapping[str, Any] | None = None,
    task_queue: str = "pausegate",
) -> Approval:
    """Wait until `approvers`, such as `position:finance`, have decided. Cancelling this closes the request.

    `rules` are further keys of an approval node's config, such as `behavior` or `expiresAfter`.
    """
    slate = [
        {"type": kind, "value": value}
        for kind, value in (name.split(":", 1) if ":" in name else ("user", name) for name in approvers)
    ]
    result = await _ask(
        {
            "approval": {**(rules or {}), "approvers": slate},
            "subject": dict(subject),
            "submittedBy": submitted_by,
        },
        task_queue,
    )
    if not result.approvals:
        raise ApplicationError(
            result.error or "No request was opened", type="FLOW_FAILED", non_retryable=True
        )
    return result.approvals[-1]


async def _ask(request: dict[str, Any], task_queue: str) -> FlowResult:
    answer: RawValue = await workflow.execute_child_workflow(
        REQUEST_WORKFLOW,
        as_payload(request),
        id=f"pausegate-request-{workflow.uuid4()}",
        task_queue=task_queue,
        result_type=RawValue,
        parent_close_policy=workflow.ParentClosePolicy.REQUEST_CANCEL,
    )
    return decode_as(answer.payload.data, FlowResult)
