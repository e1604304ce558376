"""Routes that read and decide approval requests."""

from http import HTTPStatus
from typing import Annotated, Any

from fastapi import Query, Response
from pydantic import BeforeValidator, ConfigDict, Field

from pausegate import errors
from pausegate.api.errors import BareFailure, Failure, documented
from pausegate.api.guard import BareRoute, Calling, Services, guarded_router
from pausegate.api.wire import PREFIX, ExactJson
from pausegate.approvals import reading
from pausegate.approvals.decisions import Decision, vote
from pausegate.approvals.reading import LARGEST_PAGE, ActionView, RequestFilter, RequestPage, RequestView
from pausegate.approvals.seats import Status
from pausegate.interpreter.schema import Strict
from pausegate.runs.run import RunStatus
from pausegate.views import View

router = guarded_router(f"{PREFIX}/approvals/requests", "approvals", BareRoute)


def _split(values: list[str]) -> list[str]:
    return [part.strip() for value in values for part in value.split(",") if part.strip()]


class RequestQuery(View):
    model_config = ConfigDict(extra="forbid")

    status: Annotated[list[Status], BeforeValidator(_split)] = Field(
        [], description="Any of; comma-separated."
    )
    object: str | None = None
    record_id: str | None = None
    submitter_id: str | None = None
    approver_id: Annotated[list[str], BeforeValidator(_split)] = Field(
        [], max_length=LARGEST_PAGE, description="Pending with any of; comma-separated."
    )
    q: str | None = Field(None, description="Text in the flow, the step, the submitter or the snapshot.")
    limit: int | None = Field(None, ge=1, le=LARGEST_PAGE)
    offset: int = Field(0, ge=0, le=2**31 - 1)


class VoteBody(Strict):
    comment: Annotated[str, Field(max_length=10_000)] | None = None
    actor_id: str | None = Field(None, description="If given, it must be the caller's own id.")


class VoteReply(View):
    request: RequestView
    finalized: bool
    decision: Decision
    run_id: str
    resumed: bool = Field(description="Whether the run has taken the decision and come to its next rest.")


class Actions(View):
    data: list[ActionView]


_READING = documented(BareFailure, errors.RequestNotFound)
_VOTING: dict[int | str, dict[str, Any]] = {
    HTTPStatus.ACCEPTED.value: {
        "model": VoteReply,
        "description": "Decided. The run has yet to come to rest.",
    }
} | documented(
    BareFailure,
    errors.VoteForbidden,
    errors.RequestNotFound,
    errors.InvalidState,
    errors.ResumeTargetLost,
    errors.ResumeFailed,
)


@router.get("", response_model=RequestPage, responses=documented(BareFailure | Failure))
async def list_requests(
    context: Services, caller: Calling, query: Annotated[RequestQuery, Query()]
) -> Response:
    """The requests that the caller may see, newest first."""
    wanted = RequestFilter(
        query.status,
        query.submitter_id,
        query.approver_id,
        query.q,
        query.limit,
        query.offset,
        query.object,
        query.record_id,
    )
    return ExactJson(await reading.list_requests(context, caller, wanted))


@router.get("/{request_id}", response_model=RequestView, responses=_READING)
async def get_request(context: Services, caller: Calling, request_id: str) -> Response:
    return ExactJson(await reading.get_request(context, caller, request_id))


@router.get("/{request_id}/actions", response_model=Actions, responses=_READING)
async def list_actions(context: Services, caller: Calling, request_id: str) -> Response:
    """The request's audit trail, oldest first."""
    return ExactJson(Actions(data=await reading.list_actions(context, caller, request_id)))


@router.post("/{request_id}/approve", response_model=VoteReply, responses=_VOTING)
async def approve(
    context: Services, caller: Calling, request_id: str, body: VoteBody | None = None
) -> Response:
    return await _vote(context, caller, request_id, "approve", body or VoteBody())


@router.post("/{request_id}/reject", response_model=VoteReply, responses=_VOTING)
async def reject(
    context: Services, caller: Calling, request_id: str, body: VoteBody | None = None
) -> Response:
    return await _vote(context, caller, request_id, "reject", body or VoteBody())


async def _vote(
    context: Services, caller: Calling, request_id: str, decision: Decision, body: VoteBody
) -> Response:
    if body.actor_id not in (None, caller.id):
        raise errors.VoteForbidden("actorId must be the caller's own id")
    voted = await vote(context, caller, request_id, decision, body.comment)
    rest, run_id = voted.rest, voted.request.flow_run_id
    if rest and rest.status is RunStatus.FAILED:
        raise errors.ResumeFailed(
            f"The decision is kept, but the run then failed: {rest.error}", runId=run_id
        )
    is_under_way = rest is not None and rest.status is RunStatus.RUNNING
    reply = VoteReply(
        request=voted.request,
        finalized=rest is not None,
        decision=decision,
        run_id=run_id,
        resumed=rest is not None and not is_under_way,
    )
    return ExactJson(reply, HTTPStatus.ACCEPTED if is_under_way else HTTPStatus.OK)
