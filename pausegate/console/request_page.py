"""The page that a notice links to. The link gives no right: whoever opens it signs in with their token."""

from http import HTTPStatus
from typing import Annotated, Any
from urllib.parse import parse_qsl

from fastapi import APIRouter, Path, Request, Response
from fastapi.responses import HTMLResponse
from jinja2 import Environment, PackageLoader

from pausegate.approvals import reading, rework
from pausegate.approvals.acting import act
from pausegate.approvals.decisions import Ballot, vote
from pausegate.directory.callers import Caller
from pausegate.directory.tokens import authenticate
from pausegate.errors import PausegateError, PayloadChanged, ValidationFailed
from pausegate.interpreter import values
from pausegate.interpreter.expressions import as_text
from pausegate.runs.context import Context

router = APIRouter(include_in_schema=False)

MAX_FORM_BYTES = 128 * 1024
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'unsafe-inline'; form-action 'self'; frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
}
RequestId = Annotated[str, Path(pattern=r"^\w{1,64}$")]

_templates = Environment(loader=PackageLoader("pausegate.console"), autoescape=True)
_templates.filters["text"] = as_text


@router.get("/approvals/{request_id}")
async def sign_in(request_id: RequestId) -> Response:
    return _page()


@router.post("/approvals/{request_id}")
async def show_or_decide(request: Request, request_id: RequestId) -> Response:
    """The token travels in the form and never in a cookie, so no other site can send it."""
    context: Context = request.app.state.context
    form = await _form(request)
    async with context.database.read() as sql:
        caller = await authenticate(sql, form.get("token", "").strip())
    if caller is None:
        return _page(HTTPStatus.UNAUTHORIZED, problem="That token is unknown or has been revoked.")
    problem = None
    try:
        await _decide(context, caller, request_id, form)
    except PausegateError as refusal:
        problem = refusal.message
        if isinstance(refusal, PayloadChanged):
            request_id = refusal.details.get("newRequestId", request_id)
    try:
        shown, actions = (
            await reading.get_request(context, caller, request_id),
            await reading.list_actions(context, caller, request_id),
        )
    except PausegateError as refusal:
        return _page(HTTPStatus.NOT_FOUND, problem=problem or refusal.message)
    status = HTTPStatus.CONFLICT if problem else HTTPStatus.OK
    return _page(status, problem=problem, request=shown, actions=actions, caller=caller, form=form)


async def _decide(context: Context, caller: Caller, request_id: str, form: dict[str, str]) -> None:
    comment = form.get("comment", "").strip() or None
    match form.get("verb"):
        case "approve" | "reject" as verb:
            declared = (await reading.get_request(context, caller, request_id)).decision_output_defs or []
            outputs = {
                each["key"]: _output(each, text)
                for each in declared
                if (text := form.get(f"output.{each['key']}", "").strip())
            }
            ballot = Ballot(
                "approve" if verb == "approve" else "reject", comment, outputs, (), form.get("hash", "")
            )
            await act(context, caller, request_id, verb, lambda case: vote(case, caller, ballot))
        case "revise":
            await act(
                context, caller, request_id, "revise", lambda case: rework.revise(case, caller, comment)
            )


def _output(declared: values.JsonObject, text: str) -> values.Json:
    parts = [part.strip() for part in text.split(",")] if declared["multiple"] else [text]
    try:
        read = [
            values.parse(part) if declared.get("type") in ("number", "boolean") else part for part in parts
        ]
    except values.BadValueError:
        raise ValidationFailed(
            f"{declared.get('label') or declared['key']} must be a {declared['type']}"
        ) from None
    return read if declared["multiple"] else read[0]


async def _form(request: Request) -> dict[str, str]:
    body = b""
    async for chunk in request.stream():
        if len(body := body + chunk) > MAX_FORM_BYTES:
            raise ValidationFailed(f"A form may have at most {MAX_FORM_BYTES} bytes")
    return {name: value.replace("\0", "") for name, value in parse_qsl(body.decode(errors="replace"))}


def _page(status: int = HTTPStatus.OK, **shown: Any) -> Response:
    return HTMLResponse(_templates.get_template("request.html").render(shown), status, HEADERS)
