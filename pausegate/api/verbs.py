"""Routes that act on an approval request."""

from functools import partial
from http import HTTPStatus
from typing import Annotated, Any

from fastapi import Response
from pydantic import Field

from pausegate import errors
from pausegate.api.errors import BareFailure, documented
from pausegate.api.guard import BareRoute, Calling, Services, guarded_router
from pausegate.api.wire import PREFIX, ExactJson
from pausegate.approvals import conversation, handover, rework
from pausegate.approvals.acting import Verb, act
from pausegate.approvals.case import Case
from pausegate.approvals.decisions import Ballot, Decision, vote
from pausegate.approvals.views import RequestView
from pausegate.directory.callers import Action
from pausegate.interpreter.schema import Name, Strict
from pausegate.interpreter.values import JsonObject
from pausegate.runs.run import RunStatus
from pausegate.views import View

router = guarded_router(
    f"{PREFIX}/approvals/requests/{{request_id}}", "approvals", Action.REQUESTS, route_class=BareRoute
)

Comment = Annotated[str, Field(max_length=conversation.MAX_COMMENT)]


class Said(Strict):
    comment: Comment | None = None
    actor_id: str | None = Field(None, description="If given, it must be the caller's own id.")


class SaidWithFiles(Said):
    attachments: Annotated[list[str], Field(max_length=100)] | None = Field(
        None, description="Ids of uploaded files."
    )


class VoteBody(SaidWithFiles):
    outputs: JsonObject | None = None
    payload_hash: str | None = Field(
        None, description="Of the snapshot that the voter saw. Any other is refused."
    )


class ReassignBody(Said):
    to: Name
    holder: str | None = Field(None, alias="from", description="For an admin: whose seat to move.")


class Reply(View):
    request: RequestView
    run_id: str
    resumed: bool = Field(description="Whether the run has moved, and come to its next rest.")
    finalized: bool | None = None
    decision: Decision | None = None
    auto_rejected: bool | None = None
    notified: int | None = None


_ACCEPTED: dict[int | str, dict[str, Any]] = {
    HTTPStatus.ACCEPTED.value: {"model": Reply, "description": "Done. The run has yet to come to rest."}
}
_post = partial(
    router.post,
    response_model=Reply,
    responses=_ACCEPTED
    | documented(
        BareFailure,
        errors.VoteForbidden,
        errors.DutiesConflict,
        errors.RequestNotFound,
        errors.InvalidState,
        errors.PayloadChanged,
        errors.ResumeTargetLost,
        errors.Throttled,
        errors.ResumeFailed,
    ),
)


@_post("/approve")
async def approve(
    context: Services, caller: Calling, request_id: str, body: VoteBody = VoteBody()
) -> Response:
    return await _vote(context, caller, request_id, "approve", body)


@_post("/reject")
async def reject(
    context: Services, caller: Calling, request_id: str, body: VoteBody = VoteBody()
) -> Response:
    return await _vote(context, caller, request_id, "reject", body)


@_post("/reassign")
async def reassign(context: Services, caller: Calling, request_id: str, body: ReassignBody) -> Response:
    return await _act(context, caller, request_id, body, handover.reassign, to=body.to, holder=body.holder)


@_post("/revise")
async def revise(context: Services, caller: Calling, request_id: str, body: Said = Said()) -> Response:
    return await _act(context, caller, request_id, body, rework.revise)


@_post("/resubmit")
async def resubmit(context: Services, caller: Calling, request_id: str, body: Said = Said()) -> Response:
    return await _act(context, caller, request_id, body, rework.resubmit)


@_post("/recall")
async def recall(context: Services, caller: Calling, request_id: str, body: Said = Said()) -> Response:
    return await _act(context, caller, request_id, body, rework.recall)


@_post("/comment")
async def comment(context: Services, caller: Calling, request_id: str, body: SaidWithFiles) -> Response:
    return await _act(
        context, caller, request_id, body, conversation.comment, attachments=body.attachments or []
    )


@_post("/request-info")
async def request_info(context: Services, caller: Calling, request_id: str, body: Said) -> Response:
    return await _act(context, caller, request_id, body, conversation.request_info)


@_post("/remind")
async def remind(context: Services, caller: Calling, request_id: str, body: Said = Said()) -> Response:
    return await _act(context, caller, request_id, body, conversation.remind)


async def _vote(
    context: Services, caller: Calling, request_id: str, decision: Decision, body: VoteBody
) -> Response:
    ballot = Ballot(decision, body.comment, body.outputs or {}, body.attachments or [], body.payload_hash)
    return await _reply(
        context, caller, request_id, body, decision, partial(vote, caller=caller, ballot=ballot)
    )


async def _act(
    context: Services, caller: Calling, request_id: str, body: Said, verb: Any, **arguments: Any
) -> Response:
    return await _reply(
        context,
        caller,
        request_id,
        body,
        verb.__name__,
        partial(verb, caller=caller, comment=body.comment, **arguments),
    )


async def _reply(
    context: Services, caller: Calling, request_id: str, body: Said, name: str, verb: Verb
) -> Response:
    async def as_caller(case: Case) -> JsonObject | None:
        if body.actor_id not in (None, caller.id):
            raise errors.VoteForbidden("actorId must be the caller's own id")
        return await verb(case)

    acted = await act(context, caller, request_id, name, as_caller)
    rest, run_id = acted.rest, acted.request.flow_run_id
    if rest and rest.status is RunStatus.FAILED:
        raise errors.ResumeFailed(
            f"The decision is kept, but the run then failed: {rest.error}", runId=run_id
        )
    is_under_way = rest is not None and rest.status is RunStatus.RUNNING
    reply = Reply(
        request=acted.request, run_id=run_id, resumed=rest is not None and not is_under_way, **acted.extra
    )
    return ExactJson(reply, HTTPStatus.ACCEPTED if is_under_way else HTTPStatus.OK)
