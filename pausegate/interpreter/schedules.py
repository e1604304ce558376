"""When a scheduled flow is due."""

from datetime import UTC, datetime, timedelta
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo, available_timezones

from cronsim import CronSim, CronSimError
from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo, model_validator

from pausegate.interpreter.fields import EPOCH, Milliseconds
from pausegate.interpreter.filters import MAX_READ, Filter
from pausegate.interpreter.schema import AUTHORING, Name, Strict, reject_unless_keys, suggest
from pausegate.interpreter.values import JsonObject

_NICKNAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
}
_KEY_OF_TYPE = {"cron": "expression", "interval": "intervalMs", "once": "at"}


def _cron(expression: str) -> str:
    if expression.startswith("cron:"):
        raise ValueError("write the expression without 'cron:'")
    try:
        next(CronSim(expression := _NICKNAMES.get(expression, expression), EPOCH))
    except (CronSimError, StopIteration) as error:
        raise ValueError(
            f"is not a cron expression such as '0 8 * * MON-FRI': {str(error) or 'never due'}"
        ) from None
    return expression


def _zone(name: str, info: ValidationInfo) -> str:
    if info.context is AUTHORING and name not in (zones := available_timezones()):
        raise ValueError(f"is not a time zone; {suggest(name, zones)}")
    return name


def _instant(text: str) -> str:
    if (moment := datetime.fromisoformat(text)).tzinfo is None or not 2000 < moment.year < 2100:
        raise ValueError("needs an offset and a year of this century, as in 2027-01-31T17:00:00Z")
    return text


class Schedule(Strict):
    type: Literal["cron", "interval", "once"]
    expression: Annotated[str, Field(max_length=500), AfterValidator(_cron)] | None = None
    timezone: Annotated[str, AfterValidator(_zone)] | None = None
    interval_ms: Annotated[Milliseconds, Field(ge=1000, multiple_of=1000)] | None = None
    at: Annotated[str, AfterValidator(_instant)] | None = None

    older_spellings = {"cron": "expression", "every": "intervalMs"}

    @classmethod
    def normalize(cls, data: JsonObject) -> JsonObject:
        data = super().normalize(data)
        return {"type": next((kind for kind, key in _KEY_OF_TYPE.items() if key in data), "cron"), **data}

    @model_validator(mode="after")
    def _keys_fit_type(self) -> Self:
        reject_unless_keys(
            self, self.type, {_KEY_OF_TYPE[self.type]}, ["timezone"] if self.type == "cron" else []
        )
        return self

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.timezone or "UTC")

    def last_due(self, now: datetime) -> datetime:
        """The latest moment, up to `now`, at which it was due. Intervals count from 1970."""
        if self.expression:
            just_after = now.replace(microsecond=1).astimezone(self.zone)
            earlier = (
                moment.astimezone(UTC) for moment in CronSim(self.expression, just_after, reverse=True)
            )
            return next((moment for moment in earlier if moment <= now), EPOCH)
        if self.interval_ms:
            return now - (now - EPOCH) % timedelta(milliseconds=self.interval_ms)
        at = datetime.fromisoformat(self.at or "")
        return at if at <= now else EPOCH


def _from_text(value: Any) -> Any:
    return {"expression": value} if isinstance(value, str) else value


ScheduleOrCron = Annotated[Schedule, BeforeValidator(_from_text, json_schema_input_type=Schedule | str)]
EVERY_MORNING = Schedule.model_validate({"expression": "0 8 * * *"})
Days = Annotated[int, Field(ge=-36_500, le=36_500)]


class TimeRelative(Strict):
    """Starts a run for each record whose date lies so many days ahead or, if negative, back."""

    object: Name
    date_field: Name
    offset_days: Annotated[list[Days], Field(min_length=1, max_length=100)] | None = None
    within_days: Days | None = None
    filter: Filter = None
    max_records: Annotated[int, Field(ge=1, le=MAX_READ - 1)] = 10_000

    older_spellings = {"objectName": "object"}

    @model_validator(mode="after")
    def _one_kind_of_window(self) -> Self:
        if (self.offset_days is None) == (self.within_days is None):
            raise ValueError("give either offsetDays or withinDays")
        return self

    def windows(self) -> list[tuple[int, int]]:
        """The first and the last day of each, counted from today."""
        if self.within_days is not None:
            return [(min(0, self.within_days), max(0, self.within_days))]
        return [(days, days) for days in self.offset_days or ()]
