"""The route on which a team's system reports changes to the records that live there."""

from http import HTTPStatus
from typing import Annotated, Literal, Self

from fastapi import Response
from pydantic import Field, model_validator

from pausegate import errors
from pausegate.api.errors import Failure, documented
from pausegate.api.guard import Calling, Services, guarded_router
from pausegate.api.wire import PREFIX, Success, success
from pausegate.directory.callers import Action
from pausegate.interpreter.schema import Name, Strict
from pausegate.interpreter.values import JsonObject
from pausegate.triggers.events import Report, report_change
from pausegate.views import View

router = guarded_router(f"{PREFIX}/events", "events", Action.RECORDS)

Id = Annotated[str, Field(min_length=1, max_length=255)]


class RecordEvent(Strict):
    event_id: Id = Field(description="An event with this id starts runs once.")
    object: Name
    id: Id
    operation: Literal["create", "update", "delete"]
    record: JsonObject | None = Field(None, description="As the change left it. By default, as it is now.")
    previous: JsonObject | None = Field(
        None, description="By default, the record as its last event found it."
    )
    submitted_by: Name | None = None

    @model_validator(mode="after")
    def _tells_of_one_change(self) -> Self:
        if self.operation == "delete" and self.record is not None:
            raise ValueError("a deletion leaves no 'record'")
        if self.operation == "update" and self.previous is not None and self.record is None:
            raise ValueError("send 'record' with 'previous', or a later change would count twice")
        return self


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
    report = Report(
        event.event_id, event.operation, event.id, event.record, event.previous, event.submitted_by
    )
    return success(
        Reported(duplicate=not await report_change(context, caller, event.object, report)),
        HTTPStatus.ACCEPTED,
    )
