"""The operators' pages: runs, what needs attention, and outside calls."""

from datetime import timedelta
from typing import Annotated, Literal, get_args

from fastapi import Query, Response

from pausegate.approvals.evidence import signed_receipt
from pausegate.console.layout import layout_of
from pausegate.console.pages import Page, Visiting, page_router
from pausegate.dispatch.resolving import Resolution
from pausegate.errors import InvalidState, PausegateError, ValidationFailed
from pausegate.interpreter.messages import ALARMS, PauseKind
from pausegate.interpreter.values import encode
from pausegate.operations import controls, retrying
from pausegate.operations.attention import needs_attention
from pausegate.operations.inspecting import inspect
from pausegate.runs.cancel import cancel
from pausegate.runs.context import now
from pausegate.runs.history import RunFilter, get_run, list_runs
from pausegate.runs.run import RunStatus
from pausegate.web.intake import download

router = page_router()

PAGE_SIZE = 25
KINDS = [kind.value for kind in PauseKind if kind not in ALARMS]


@router.get("/runs")
async def show_runs(
    page: Visiting,
    flow: str = "",
    status: str = "",
    kind: PauseKind | Literal[""] = "",
    approver: str = "",
    key: str = "",
    hours: Annotated[int, Query(ge=0, le=10**5)] = 0,
    cursor: str = "",
) -> Response:
    wanted = RunFilter(
        status=status or None,
        waiting_for=kind or None,
        approver=approver.strip() or None,
        business_key=key.strip() or None,
        waiting_since=now() - timedelta(hours=hours) if hours else None,
    )
    found = await list_runs(page.context, page.caller, flow or None, wanted, PAGE_SIZE, cursor or None)
    flows = [each.name for each in await controls.list_flows(page.context, page.caller)]
    return page.show(
        "runs", found=found, flows=flows, statuses=[each.value for each in RunStatus], kinds=KINDS
    )


@router.get("/attention")
async def show_attention(page: Visiting) -> Response:
    return page.show("attention", attention=await needs_attention(page.context, page.caller, None, PAGE_SIZE))


@router.get("/runs/{run_id}")
async def show_run(page: Visiting, run_id: str) -> Response:
    return await _show_run(page, run_id)


@router.get("/runs/{run_id}/receipt")
async def get_receipt(page: Visiting, run_id: str) -> Response:
    run = await get_run(page.context, page.caller, None, run_id)
    return download(
        f"{run.id}.json", encode(await signed_receipt(page.context, page.caller, run.flow_name, run.id))
    )


@router.post("/runs/{run_id}/{verb}")
async def repair_run(page: Visiting, run_id: str, verb: Literal["retry", "dismiss", "cancel"]) -> Response:
    context, caller = page.context, page.caller
    try:
        if verb == "cancel":
            run = await get_run(context, caller, None, run_id)
            if not (await cancel(context, caller, run.flow_name, run_id, page.reason()))[0]:
                raise InvalidState("The run is moving or over, and was left as it is")
        else:
            [repair] = await retrying.repair_each(
                context, caller, getattr(retrying, verb), [run_id], page.reason()
            )
            if repair.problem:
                raise InvalidState(repair.problem)
    except (InvalidState, ValidationFailed) as refusal:
        return await _show_run(page, run_id, refusal)
    return page.go("runs", run_id, done=verb)


@router.get("/dispatches/{dispatch_id}")
async def show_dispatch(page: Visiting, dispatch_id: str) -> Response:
    return page.show("dispatch", call=await controls.read_dispatch(page.context, page.caller, dispatch_id))


@router.post("/dispatches/{dispatch_id}")
async def resolve_dispatch(page: Visiting, dispatch_id: str, attempts: int | None = None) -> Response:
    context, caller = page.context, page.caller
    try:
        if not (
            outcome := next((each for each in get_args(Resolution) if each == page.text("outcome")), None)
        ):
            raise ValidationFailed("Say what became of it")
        downstream_id = page.text("downstream_id") if outcome == "happened" else None
        call = await controls.resolve_dispatch(
            context, caller, dispatch_id, outcome, page.reason(), downstream_id, attempts
        )
    except (InvalidState, ValidationFailed) as refusal:
        return page.show("dispatch", refusal, call=await controls.read_dispatch(context, caller, dispatch_id))
    return page.go("runs", call.run_id, done="resolve")


async def _show_run(page: Page, run_id: str, refusal: PausegateError | None = None) -> Response:
    seen = await inspect(page.context, page.caller, run_id)
    marks = {
        **{
            edge.target: "done"
            for source, ids in seen.followed.items()
            for edge in seen.flow.edges_from.get(source, ())
            if edge.id in ids
        },
        **{
            node.node_id: "failed" if node.failures == node.runs else "done"
            for node in seen.view.summary.nodes
            if node.runs
        },
        **{
            step.node_id: "failed" if step.status == "failure" else "done"
            for step in seen.view.steps
            if step.status != "skipped"
        },
        **dict.fromkeys(seen.at, "parked"),
    }
    return page.show("run", refusal, seen=seen, run=seen.view, layout=await layout_of(seen.flow), marks=marks)
