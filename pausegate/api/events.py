"""The route on which a team's system reports changes to the records that live there."""

from http import HTTPStatus
from typing import Annotated, Literal

from fastapi import Response
from pydantic import Field

from pausegate import errors
from pausegate.api.errors import Failure, documented
from pausegate.api.guard import Calling, Services, guarded_router
from pausegate.api.wire import PREFIX, Success, success
from pausegate.interpreter.schema import Name, Strict
from pausegate.interpreter.values import JsonObject
from pausegate.triggers.events import Report, report_change
from pausegate.views import View

router = guarded_router(f"{PREFIX}/events", "events")

Id = Annotated[str, Field(min_length=1, max_length=255)]


class RecordEvent(Strict):
    event_id: Id = Field(description="An event with this id starts runs once.")
    object: Name
    id: Id
    operation: Literal["create", "update", "delete"]
    previous: JsonObject | None = Field(
        None, description="By default, the record as its last event found it."
    )
    submitted_by: Name | None = None


class Reported(View):
    duplicate: bool


_REFUSALS = (
    errors.PermissionDenied,
    errors.ObjectNotFound,
    errors.RecordNotFound,
    errors.IdempotencyKeyReused,
    errors.SourceUnavailable,
)


@router.post(
    "",
    status_code=HTTPStatus.ACCEPTED,
    response_model=Success[Reported],
    responses=documented(Failure, *_REFUSALS),
)
async def report_event(context: Services, caller: Calling, event: RecordEvent) -> Response:
    report = Report(event.event_id, event.operation, event.id, event.previous, event.submitted_by)
    return success(
        Reported(duplicate=not await report_change(context, caller, event.object, report)),
        HTTPStatus.ACCEPTED,
    )
