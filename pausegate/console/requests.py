"""The inbox, and the page of a request."""

from contextlib import suppress
from functools import partial
from typing import Annotated, Literal

from fastapi import Query, Response

from pausegate.approvals import attachments, conversation, handover, reading, rework
from pausegate.approvals.acting import Verb, act
from pausegate.approvals.decisions import Ballot, vote
from pausegate.approvals.listing import Tray, list_tray
from pausegate.approvals.payloads import REQUESTS
from pausegate.approvals.requests import Status
from pausegate.approvals.views import Outcome, RequestView
from pausegate.console.inputs import YES_OR_NO, Input, place_faults, read_all, require_readable
from pausegate.console.pages import Page, Visiting, page_router
from pausegate.console.presenting import label
from pausegate.console.records import RecordForm
from pausegate.errors import (
    PausegateError,
    RequestNotFound,
    StoreUnavailable,
    ValidationFailed,
)
from pausegate.interpreter.values import Json, JsonObject
from pausegate.records.contract import STAMPS
from pausegate.runs.following import own_errands
from pausegate.runs.run import RunStatus
from pausegate.web.intake import download

router = page_router()

PAGE_SIZE = 25

VerbName = Literal[
    "approve",
    "reject",
    "revise",
    "resubmit",
    "recall",
    "reassign",
    "comment",
    "request_info",
    "remind",
    "attach",
]


@router.get("/")
async def inbox(
    page: Visiting, tray: Tray = "waiting", q: str = "", offset: Annotated[int, Query(ge=0, le=100_000)] = 0
) -> Response:
    found = await list_tray(page.context, page.caller, tray, q.strip() or None, PAGE_SIZE, offset)
    errands = await own_errands(page.context, page.caller) if tray == "waiting" and not (q or offset) else []
    return page.show("inbox", tray=tray, q=q, found=found, errands=errands, offset=offset, size=PAGE_SIZE)


@router.get("/approvals/{request_id}")
async def show_request(page: Visiting, request_id: str) -> Response:
    try:
        request = await reading.get_request(page.context, page.caller, request_id)
    except RequestNotFound:
        return page.show("outcome", outcome=await reading.get_outcome(page.context, page.caller, request_id))
    return await _show(page, request, _outputs(request))


@router.get("/approvals/{request_id}/files/{file_id}")
async def get_file(page: Visiting, request_id: str, file_id: str) -> Response:
    return download(*await reading.get_attachment(page.context, page.caller, request_id, file_id))


@router.get("/approvals/{request_id}/record")
async def show_record(page: Visiting, request_id: str) -> Response:
    request, form = await _record_form(page, request_id)
    return page.show("record", request=request, inputs=form.inputs)


@router.post("/approvals/{request_id}/record")
async def save_record(page: Visiting, request_id: str) -> Response:
    request, form = await _record_form(page, request_id)
    try:
        await form.save(page)
    except PausegateError as refusal:
        return page.show(
            "record", refusal, request=request, inputs=form.inputs, problem=place_faults(form.inputs, refusal)
        )
    return page.go("approvals", request_id, done="edit")


@router.post("/approvals/{request_id}/{name}")
async def act_on_request(page: Visiting, request_id: str, name: VerbName) -> Response:
    context, caller = page.context, page.caller
    outputs: list[Input] = []
    try:
        with suppress(RequestNotFound):  # the attempt is still made, so that its refusal is audited
            outputs = _outputs(await reading.get_request(context, caller, request_id))
        acted = await act(context, caller, request_id, name, await _verb(page, name, outputs))
    except StoreUnavailable:
        raise
    except PausegateError as refusal:
        return await _refused(page, request_id, name, outputs, refusal)
    has_failed = acted.rest is not None and acted.rest.status is RunStatus.FAILED
    return page.go(
        "approvals",
        request_id,
        done="failed" if has_failed else "spent" if acted.extra.get("autoRejected") else name,
    )


async def _refused(
    page: Page, request_id: str, name: VerbName, outputs: list[Input], refusal: PausegateError
) -> Response:
    seen: RequestView | Outcome
    try:
        seen = await reading.get_request(page.context, page.caller, request_id)
    except RequestNotFound:
        seen = await reading.get_outcome(page.context, page.caller, request_id)
    if seen.status == Status.SUPERSEDED:
        return page.go("approvals", seen.next_id or request_id, done="changed" if seen.next_id else "late")
    if isinstance(seen, Outcome):
        return page.go("approvals", request_id, done="late")
    return await _show(page, seen, outputs, refusal, name)


async def _verb(page: Page, name: VerbName, outputs: list[Input]) -> Verb:
    said: JsonObject = {"caller": page.caller, "comment": page.text("comment")}
    if len(page.text("comment") or "") > conversation.MAX_COMMENT:
        raise ValidationFailed(f"A comment may have at most {conversation.MAX_COMMENT:,} characters")
    match name:
        case "approve" | "reject":
            given = read_all(outputs, page.form)
            require_readable(outputs)
            ballot = Ballot(
                name,
                page.text("comment"),
                given,
                (),
                page.form.get("hash", ""),
                page.form.get("override") == "true",
            )
            return partial(vote, caller=page.caller, ballot=ballot)
        case "attach":
            if page.file is None:
                raise ValidationFailed("Choose a file first")
            return partial(
                attachments.attach,
                caller=page.caller,
                name=str(page.file.filename)[-255:],
                content=await page.file.read(),
            )
        case "reassign":
            return partial(handover.reassign, to=await _user_id(page), holder=page.text("from"), **said)
        case "comment":
            return partial(conversation.comment, attachments=(), **said)
        case "request_info" | "remind":
            return partial(getattr(conversation, name), **said)
    return partial(getattr(rework, name), **said)


async def _user_id(page: Page) -> str:
    """People know each other's addresses better than their ids."""
    named = page.text("to") or ""
    async with page.context.database.read() as sql:
        found = await page.context.directory.audience(sql, [] if ":" in named else [named])
    return min(found) if len(found) == 1 else named


def _outputs(request: RequestView) -> list[Input]:
    return [
        _output(declared, request.outputs.get(declared["key"]))
        for declared in request.decision_output_defs or ()
    ]


def _output(declared: JsonObject, earlier: Json) -> Input:
    kind, is_many = declared.get("type") or "text", declared["multiple"]
    is_choice = kind == "boolean"
    return Input(
        declared["key"],
        declared.get("label") or label(declared["key"]),
        ("multiselect" if is_many else "radio") if is_choice else "number" if kind == "number" else "text",
        declared["required"],
        YES_OR_NO if is_choice else (),
        earlier,
        hint=f"The id of a {kind}" if kind not in ("text", "number", "boolean") else "",
        is_list=is_many and not is_choice,
    )


async def _show(
    page: Page,
    request: RequestView,
    outputs: list[Input],
    refusal: PausegateError | None = None,
    tried: str = "",
) -> Response:
    values = {key: value for key, value in request.payload.items() if key != REQUESTS}
    stamps = {key: values.pop(key) for key in ("id", *STAMPS) if request.record_id and key in values}
    return page.show(
        "request",
        refusal,
        problem=refusal and place_faults(outputs, refusal),
        request=request,
        values=values,
        stamps=stamps,
        bound=request.payload.get(REQUESTS) if request.binds else None,
        outputs=outputs,
        tried=tried,
        actions=await reading.list_actions(page.context, page.caller, request.id),
    )


async def _record_form(page: Page, request_id: str) -> tuple[RequestView, RecordForm]:
    request = await reading.get_request(page.context, page.caller, request_id)
    if not (request.object_name and request.record_id):
        raise RequestNotFound("This request is about no record")
    return request, await RecordForm.open(
        page, request.object_name, request.record_id, leave_out=[request.status_field]
    )
