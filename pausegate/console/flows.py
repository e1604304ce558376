"""The pages of flows: their graphs and revisions, starting them, and stopping them."""

import secrets
from typing import Annotated

from fastapi import Query, Response

from pausegate.console.inputs import Input, place_faults, read_all, require_readable, type_of
from pausegate.console.layout import layout_of
from pausegate.console.pages import Page, Visiting, page_router
from pausegate.console.presenting import labels
from pausegate.dispatch.brakes import Brake
from pausegate.errors import PausegateError
from pausegate.interpreter.diffs import diff_lines
from pausegate.interpreter.flow import Flow
from pausegate.operations import controls
from pausegate.runs.start import trigger_flow

router = page_router()

Number = Annotated[int, Query(ge=1, lt=2**31)]
_INPUT_TYPES = {
    **{name: name for name in ("text", "number", "currency", "boolean", "date", "datetime")},
    **dict.fromkeys(("object", "array", "list", "record", "collection", "json"), "json"),
    "string": "text",
    "integer": "number",
}


@router.get("/flows")
async def show_flows(page: Visiting) -> Response:
    return page.show(
        "flows", flows=await controls.list_published(page.context, page.caller), brakes=await _brakes(page)
    )


@router.get("/flows/{name}")
async def show_flow(page: Visiting, name: str, revision: Number | None = None) -> Response:
    context, caller = page.context, page.caller
    published = await controls.find_flow(context, caller, name, revision)
    revisions = (
        await controls.list_revisions(context, caller, name) if caller.may(*controls.OVERSEEING) else []
    )
    parked = next((each.parked_at for each in revisions if each.revision == published.revision), {})
    return page.show(
        "flow",
        published=published,
        flow=published.flow,
        revisions=revisions,
        parked=parked,
        layout=await layout_of(published.flow),
        brakes=await _brakes(page),
    )


@router.get("/flows/{name}/diff")
async def show_diff(page: Visiting, name: str, old: Number, new: Number) -> Response:
    before, after = [await controls.read_flow(page.context, page.caller, name, each) for each in (old, new)]
    return page.show(
        "diff",
        name=name,
        title=after["label"],
        old=old,
        new=new,
        lines=list(diff_lines(before, after, "", ""))[2:],
    )


@router.get("/flows/{name}/start")
async def show_inputs(page: Visiting, name: str) -> Response:
    flow = (await controls.find_flow(page.context, page.caller, name)).flow
    return page.show("start", flow=flow, inputs=_inputs(flow), once=secrets.token_hex(16))


@router.post("/flows/{name}/start")
async def start(page: Visiting, name: str) -> Response:
    flow = (await controls.find_flow(page.context, page.caller, name)).flow
    inputs, once = _inputs(flow), page.text("once")
    try:
        params = read_all(inputs, page.form)
        require_readable(inputs)
        rest = await trigger_flow(page.context, page.caller, name, params, page.text("business_key"), once)
    except PausegateError as refusal:
        return page.show(
            "start", refusal, flow=flow, inputs=inputs, once=once, problem=place_faults(inputs, refusal)
        )
    return page.go("forms", rest.run_id) if rest else page.go("flows", name, done="skipped")


@router.post("/flows/{name}/toggle")
async def toggle(page: Visiting, name: str) -> Response:
    await controls.toggle_flow(page.context, page.caller, name, page.text("enabled") == "true")
    return page.go("flows", name)


@router.post("/brakes")
async def switch_brake(page: Visiting) -> Response:
    target = page.text("target") or ""
    if page.text("on"):
        await controls.set_brake(page.context, page.caller, target, page.reason())
    else:
        await controls.lift_brake(page.context, page.caller, target)
    return page.go("flows", *filter(None, [page.text("flow")]))


async def _brakes(page: Page) -> list[Brake]:
    return (
        await controls.list_brakes(page.context, page.caller) if page.caller.may(*controls.OVERSEEING) else []
    )


def _inputs(flow: Flow) -> list[Input]:
    names = labels(flow.input_names)
    return [
        Input(
            each.name,
            names[each.name],
            _INPUT_TYPES.get(each.type) or type_of(each.default_value) or "any",
            default=each.default_value,
        )
        for each in flow.variables
        if each.is_input
    ]
