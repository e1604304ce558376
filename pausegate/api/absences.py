"""Routes for when an approver is away, or gone."""

from http import HTTPStatus
from typing import Annotated

from fastapi import Response
from pydantic import Field

from pausegate import errors
from pausegate.api.errors import BareFailure, documented
from pausegate.api.guard import BareRoute, Calling, Services, guarded_router
from pausegate.api.verbs import Comment
from pausegate.api.wire import PREFIX, ExactJson
from pausegate.approvals import delegations
from pausegate.approvals.delegations import Delegation
from pausegate.approvals.reseating import Moved, move_all_seats
from pausegate.directory.callers import Action
from pausegate.interpreter.schema import Name, Strict
from pausegate.runs.context import now
from pausegate.views import Instant, View

router = guarded_router(f"{PREFIX}/approvals", "approvals", Action.REQUESTS, route_class=BareRoute)


class NewDelegation(Strict):
    to: Name
    away: Name | None = Field(None, alias="from", description="The caller, unless an admin names another.")
    starts_at: Instant | None = None
    ends_at: Instant
    reason: Comment | None = None


class MoveBody(Strict):
    holder: Name = Field(alias="from")
    to: Name
    comment: Annotated[Comment, Field(pattern=r"\S")]


class Delegations(View):
    data: list[Delegation]


class Ended(View):
    id: str
    deleted: bool


_FAILURES = documented(BareFailure, errors.PermissionDenied, errors.NotFound)


@router.get("/delegations", response_model=Delegations, responses=_FAILURES)
async def list_delegations(context: Services, caller: Calling) -> Response:
    """The caller's own that have not ended, given or received. An admin sees all."""
    return ExactJson(Delegations(data=await delegations.list_delegations(context, caller)))


@router.post("/delegations", status_code=HTTPStatus.CREATED, response_model=Delegation, responses=_FAILURES)
async def delegate(context: Services, caller: Calling, body: NewDelegation) -> Response:
    made = await delegations.delegate(
        context, caller, body.away or caller.id, body.to, body.starts_at or now(), body.ends_at, body.reason
    )
    return ExactJson(made, HTTPStatus.CREATED)


@router.delete("/delegations/{delegation_id}", response_model=Ended, responses=_FAILURES)
async def end_delegation(context: Services, caller: Calling, delegation_id: str) -> Response:
    await delegations.end_delegation(context, caller, delegation_id)
    return ExactJson(Ended(id=delegation_id, deleted=True))


@router.post("/seats/move", response_model=Moved, responses=_FAILURES)
async def move_seats(context: Services, caller: Calling, body: MoveBody) -> Response:
    """Moves every pending seat of one person to another."""
    return ExactJson(await move_all_seats(context, caller, body.holder, body.to, body.comment))
