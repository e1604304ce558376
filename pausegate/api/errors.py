"""Turns whatever a route raises into its answer."""

from http import HTTPStatus
from typing import Any, Literal

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import Field
from starlette.exceptions import HTTPException

from pausegate import errors
from pausegate.api.wire import ExactJson
from pausegate.console.pages import error_page
from pausegate.errors import PausegateError
from pausegate.interpreter.faults import Fault
from pausegate.interpreter.schema import fault_of
from pausegate.operations.metrics import REFUSALS
from pausegate.views import View
from pausegate.web.statuses import WIRE

HEADERS = {
    HTTPStatus.UNAUTHORIZED: {"WWW-Authenticate": "Bearer"},
    HTTPStatus.SERVICE_UNAVAILABLE: {"Retry-After": "2"},
}


class Problem(View):
    code: str = Field(description="ObjectStack's code. Several reasons can share one.")
    reason: str = Field(description="Tells refusals apart.")
    message: str
    http_status: int
    details: dict[str, Any] | None = None


class Failure(View):
    success: Literal[False]
    error: Problem


class BareFailure(View):
    code: str
    reason: str
    error: str
    details: dict[str, Any] | None = None


class DataFailure(BareFailure):
    object: str


def documented(shape: Any, *kinds: type[PausegateError]) -> dict[int | str, dict[str, Any]]:
    """A route's failures for the OpenAPI document: its own, and those that any guarded route has."""
    shared: tuple[type[PausegateError], ...] = (
        errors.ValidationFailed,
        errors.Unauthenticated,
        errors.PermissionDenied,
        errors.PayloadTooLarge,
        errors.LimitExceeded,
        errors.TooManyRequests,
        errors.StoreUnavailable,
    )
    reasons: dict[int, list[str]] = {}
    for kind in sorted({*kinds, *shared}, key=lambda kind: kind.reason):
        reasons.setdefault(WIRE[kind][0].value, []).append(kind.reason)
    listed: dict[int | str, dict[str, Any]] = {
        status: {"model": shape, "description": ", ".join(reasons[status])} for status in sorted(reasons)
    }
    return listed | {"default": {"model": shape, "description": errors.InternalError.reason}}


def add_error_handlers(app: FastAPI) -> None:
    for kind in (PausegateError, RequestValidationError, HTTPException, Exception):
        app.add_exception_handler(kind, _respond)


async def _respond(request: Request, raised: Exception) -> Response:
    error = _as_refusal(request, raised)
    status, code = WIRE[type(error)]
    headers = HEADERS.get(status) or getattr(raised, "headers", None)
    if isinstance(error, errors.TooManyRequests):
        headers = {"Retry-After": str(error.details["retryAfter"])}
    REFUSALS.labels(error.reason).inc()
    is_lost_browser = "route" not in request.scope and "text/html" in request.headers.get("accept", "")
    if hasattr(request.state, "page") or is_lost_browser:
        return error_page(request, error)
    shared = {"code": code or error.reason, "reason": error.reason, "details": error.details or None}
    if object_name := request.path_params.get("object_name"):
        failure = DataFailure.model_validate({**shared, "error": error.message, "object": object_name})
        return ExactJson(failure, status, headers)
    is_bare = getattr(request.scope.get("route"), "has_bare_failures", False)
    if is_bare and isinstance(raised, RequestValidationError) and raised.errors()[0]["loc"][0] == "query":
        # ObjectStack answers a bad list query in this shape of its own.
        is_bare, shared["code"] = False, "VALIDATION_ERROR"
    if is_bare:
        return ExactJson(BareFailure.model_validate({**shared, "error": error.message}), status, headers)
    problem = Problem.model_validate({**shared, "message": error.message, "http_status": status})
    return ExactJson(Failure(success=False, error=problem), status, headers)


def _as_refusal(request: Request, raised: Exception) -> PausegateError:
    match raised:
        case PausegateError() if type(raised) in WIRE:
            return raised
        case RequestValidationError():
            faults = [fault_of(details) for details in raised.errors()]
            # The first part of FastAPI's path says only whether it is in the body or the query.
            return errors.ValidationFailed.of(
                "The request is not valid",
                (Fault(fault.path[1:], fault.message, fault.code) for fault in faults),
            )
        case HTTPException(status_code=HTTPStatus.METHOD_NOT_ALLOWED):
            return errors.MethodNotAllowed(f"{request.url.path} does not take {request.method}")
        case HTTPException(status_code=HTTPStatus.BAD_REQUEST):
            return errors.ValidationFailed(raised.detail)
        case HTTPException(status_code=HTTPStatus.REQUEST_ENTITY_TOO_LARGE):
            return errors.PayloadTooLarge(raised.detail)
        case HTTPException(status_code=HTTPStatus.NOT_FOUND):
            return errors.NotFound(f"There is no route {request.url.path}")
    return errors.InternalError("Something went wrong; the server's log has the cause")
