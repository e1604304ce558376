"""Routes that publish and read flows."""

from typing import Annotated

from fastapi import Body, Response
from pydantic import SkipValidation

from pausegate.api.errors import Failure, documented
from pausegate.api.guard import Calling, Services, guarded_router
from pausegate.api.wire import PREFIX, Success, success
from pausegate.directory.callers import Action
from pausegate.errors import FlowNotFound, PermissionDenied, ValidationFailed
from pausegate.flows import catalog
from pausegate.flows.catalog import FlowStatus
from pausegate.interpreter.faults import Fault
from pausegate.interpreter.flow import Flow
from pausegate.interpreter.schema import Strict
from pausegate.interpreter.values import Json
from pausegate.operations import controls
from pausegate.views import View

router = guarded_router(f"{PREFIX}/automation", "flows", Action.START, Action.READ_RUNS, *controls.OVERSEEING)

_FOR_AUTHORS = documented(Failure, PermissionDenied)
_ONE_FLOW = documented(Failure, PermissionDenied, FlowNotFound)


class FlowUpdate(Strict):
    definition: Flow


class Toggle(Strict):
    enabled: bool


class FlowNames(View):
    flows: list[str]
    total: int
    has_more: bool


class FlowStatuses(View):
    flows: list[FlowStatus]
    total: int


class Deleted(View):
    name: str
    deleted: bool


class Toggled(View):
    name: str
    enabled: bool


@router.get("", response_model=Success[FlowNames], responses=documented(Failure))
async def list_flows(context: Services, caller: Calling) -> Response:
    names = [flow.name for flow in await controls.list_flows(context, caller)]
    return success(FlowNames(flows=names, total=len(names), has_more=False))


@router.get("/_status", response_model=Success[FlowStatuses], responses=documented(Failure))
async def list_flow_statuses(context: Services, caller: Calling) -> Response:
    flows = await controls.list_flows(context, caller)
    return success(FlowStatuses(flows=flows, total=len(flows)))


# The catalog validates the flow, so that all of its faults come in one answer.
@router.post("", response_model=Success[Flow], responses=_FOR_AUTHORS)
async def publish_flow(
    context: Services, caller: Calling, flow: Annotated[SkipValidation[Flow], Body()]
) -> Response:
    """Stores a new revision. Runs that have started stay on theirs."""
    return await _publish(context, caller, flow)


@router.put("/{name}", response_model=Success[Flow], responses=_FOR_AUTHORS)
async def update_flow(
    context: Services, caller: Calling, name: str, body: Annotated[SkipValidation[Flow | FlowUpdate], Body()]
) -> Response:
    """Stores a new revision. Runs that have started stay on theirs."""
    sent: Json = body
    is_wrapped = isinstance(sent, dict) and sent.keys() == {"definition"}
    return await _publish(context, caller, sent["definition"] if is_wrapped else sent, name)


@router.get("/{name}", response_model=Success[Flow], responses=_ONE_FLOW)
async def get_flow(context: Services, caller: Calling, name: str) -> Response:
    """URLs, header values, secrets and the defaults of variables that are not inputs are for authors only."""
    return success(await controls.read_flow(context, caller, name))


@router.delete("/{name}", response_model=Success[Deleted], responses=_FOR_AUTHORS)
async def delete_flow(context: Services, caller: Calling, name: str) -> Response:
    """No new run starts. Those that have started go on, and can still be resumed and read."""
    caller.require(Action.PUBLISH)
    async with context.database.transaction() as sql:
        await catalog.delete(sql, name, caller.id)
    return success(Deleted(name=name, deleted=True))


@router.post("/{name}/toggle", response_model=Success[Toggled], responses=_ONE_FLOW)
async def toggle_flow(context: Services, caller: Calling, name: str, body: Toggle) -> Response:
    await controls.toggle_flow(context, caller, name, body.enabled)
    return success(Toggled(name=name, enabled=body.enabled))


async def _publish(context: Services, caller: Calling, data: Json, name: str | None = None) -> Response:
    caller.require(Action.PUBLISH)
    flow = catalog.check_flow(data)
    if name not in (None, flow.name):
        raise ValidationFailed.of(
            "The flow is not valid", [Fault(("name",), f"must be '{name}', as in the path")]
        )
    async with context.database.transaction() as sql:
        await catalog.publish(sql, flow, caller.id)
    return success(flow.as_json())
