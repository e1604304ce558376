"""Routes for the revisions of flows."""

from typing import Annotated

from fastapi import Path, Response
from pydantic import Field

from pausegate.api.errors import Failure, documented
from pausegate.api.guard import Calling, Services, guarded_router
from pausegate.api.wire import PREFIX, Success, success
from pausegate.directory.callers import Action
from pausegate.errors import FlowNotFound, PermissionDenied, ValidationFailed
from pausegate.flows import catalog, revisions
from pausegate.flows.revisions import Applied, Revision
from pausegate.interpreter.flow import Flow
from pausegate.interpreter.schema import Strict
from pausegate.interpreter.values import JsonObject
from pausegate.operations import controls
from pausegate.views import View

router = guarded_router(f"{PREFIX}/automation", "flows", *controls.OVERSEEING)

_REFUSALS = documented(Failure, PermissionDenied, FlowNotFound)
Number = Annotated[int, Path(ge=0, lt=2**31)]


class Flows(Strict):
    flows: list[JsonObject] = Field(min_length=1)


class AllApplied(View):
    flows: list[Applied]


class Revisions(View):
    revisions: list[Revision]


@router.post("/_apply", response_model=Success[AllApplied], responses=_REFUSALS)
async def apply_flows(context: Services, caller: Calling, body: Flows) -> Response:
    """Publishes all of them or none. A flow that has not changed keeps its revision."""
    caller.require(Action.PUBLISH)
    checked = {flow.name: flow for flow in map(catalog.check_flow, body.flows)}
    if len(checked) < len(body.flows):
        raise ValidationFailed("Two of the flows have the same name")
    async with context.database.transaction() as sql:
        # In one order, so that two of these cannot deadlock.
        applied = [await revisions.apply(sql, checked[name], caller.id) for name in sorted(checked)]
    return success(AllApplied(flows=applied))


@router.get("/{name}/revisions", response_model=Success[Revisions], responses=_REFUSALS)
async def list_revisions(context: Services, caller: Calling, name: str) -> Response:
    """Newest first, each with its live runs and where they are parked."""
    return success(Revisions(revisions=await controls.list_revisions(context, caller, name)))


@router.get("/{name}/revisions/{revision}", response_model=Success[Flow], responses=_REFUSALS)
async def get_revision(context: Services, caller: Calling, name: str, revision: Number) -> Response:
    return success(await controls.read_flow(context, caller, name, revision))
