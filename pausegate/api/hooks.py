"""The route that other systems call. A signature stands in for the token."""

from http import HTTPStatus

from fastapi import APIRouter, Request, Response
from pydantic import Field

from pausegate import errors
from pausegate.api.errors import Failure, documented
from pausegate.api.guard import Services
from pausegate.api.wire import PREFIX, Success, success
from pausegate.triggers.webhooks import receive
from pausegate.views import View
from pausegate.web.intake import bounded_body, count_request

router = APIRouter(prefix=f"{PREFIX}/automation/hooks", tags=["webhooks"])


class Accepted(View):
    accepted: bool
    run_id: str | None = Field(None, description="Absent if the start condition was false.")
    duplicate: bool = Field(description="Whether this delivery came before. It then started nothing new.")


@router.post(
    "/{name}/{hook_id}",
    status_code=HTTPStatus.ACCEPTED,
    response_model=Success[Accepted],
    responses=documented(
        Failure,
        errors.InvalidSignature,
        errors.NotFound,
        errors.FlowDisabled,
        errors.BusinessKeyInUse,
        errors.IdempotencyKeyReused,
    ),
    openapi_extra={"requestBody": {"content": {"application/json": {"schema": {"type": "object"}}}}},
)
async def receive_webhook(context: Services, request: Request, name: str, hook_id: str) -> Response:
    """The body becomes the run's record and parameters."""
    if not name.isidentifier():
        raise errors.NotFound("There is no such webhook")
    await count_request(
        request, "hook", name[:128], hook_id[:128], request.client.host if request.client else ""
    )
    received = await receive(context, name, hook_id, request.headers, await bounded_body(request))
    return success(
        Accepted(accepted=True, run_id=received.run_id, duplicate=received.is_repeat), HTTPStatus.ACCEPTED
    )
