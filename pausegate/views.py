"""The base of what services show to callers."""

from datetime import datetime
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    AwareDatetime,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    WithJsonSchema,
)
from pydantic.alias_generators import to_camel

from pausegate.errors import ValidationFailed
from pausegate.interpreter.faults import Fault
from pausegate.interpreter.values import JsonObject, timestamp


def _as_timestamp(value: Any) -> Any:
    return timestamp(value) if isinstance(value, datetime) else value


Timestamp = Annotated[
    Any, BeforeValidator(_as_timestamp), WithJsonSchema({"type": "string", "format": "date-time"})
]


def within_calendar(moment: datetime) -> datetime:
    if not 1900 < moment.year < 9000:
        raise ValueError("the year is out of range")
    return moment


Instant = Annotated[AwareDatetime, Field(strict=False), AfterValidator(within_calendar)]


class SnakeView(BaseModel):
    model_config = ConfigDict(validate_by_name=True)

    def as_json(self) -> JsonObject:
        """Keys with no value are left out."""
        return self.model_dump(by_alias=True, exclude_none=True)


class View(SnakeView):
    model_config = ConfigDict(alias_generator=to_camel)


class Page(View):
    has_more: bool
    next_cursor: str | None = None


def unknown_cursor(noun: str) -> ValidationFailed:
    return ValidationFailed.of("The query is not valid", [Fault(("cursor",), f"names no {noun}")])


MAX_REASON_LENGTH = 2000
Reason = Annotated[
    str, Field(pattern=r"\S", max_length=MAX_REASON_LENGTH, description="Goes into the audit log.")
]
