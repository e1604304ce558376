"""Calendar arithmetic, and ISO 8601 instants and durations."""

import re
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import isodate  # type: ignore[import-untyped]

from pausegate.interpreter.expressions.errors import ExpressionError, quoted
from pausegate.interpreter.expressions.text import as_text
from pausegate.interpreter.values import Json

_LONGEST_SPELLING = 100
# `fromisoformat` alone would also take an order number such as 20260315 for a date.
_INSTANT = re.compile(r"\d{4}-\d\d-\d\d(?:[Tt ]\d\d:\d\d.*)?", re.ASCII)


def read_instant(text: str) -> datetime | None:
    """The instant that the text spells, if it spells one. With no offset, it is in UTC."""
    if len(text) > _LONGEST_SPELLING or not _INSTANT.fullmatch(text):
        return None
    try:
        moment = datetime.fromisoformat(text)
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        return None


def to_the_millisecond(moment: datetime) -> datetime:
    """The instant as it is written out, so that it equals its own text."""
    return moment.astimezone(UTC).replace(microsecond=moment.microsecond // 1000 * 1000)


def add_days(moment: datetime, days: int) -> datetime:
    try:
        return moment + timedelta(days=days)
    except OverflowError:
        raise out_of_calendar() from None


def add_months(moment: datetime, months: int) -> datetime:
    """A day that the month lacks becomes its last day."""
    try:
        moved: datetime = moment + isodate.Duration(months=months)
    except (ValueError, ArithmeticError):
        raise out_of_calendar() from None
    return moved


def out_of_calendar() -> ExpressionError:
    return ExpressionError("the date is outside the years 1 to 9999")


def moment_after(duration: Json, start: datetime) -> datetime:
    """The instant an ISO 8601 duration, or a whole number of milliseconds, after `start`."""
    text = as_text(duration).strip()
    try:
        months, rest = _read_duration(text)
        moment = add_months(start, int(months))
        if fraction := months % 1:
            moment += (add_months(start, int(months) + 1) - moment) * float(fraction)
        return moment + rest
    except (ExpressionError, ArithmeticError):
        raise ExpressionError(f"the duration {quoted(text)} ends after the year 9999") from None
    except ValueError:
        problem = "is negative" if text.startswith("-") else "cannot be read"
        raise ExpressionError(
            f"the duration {quoted(text)} {problem}: write ISO 8601, such as PT1H30M, or whole milliseconds"
        ) from None


def _read_duration(text: str) -> tuple[Decimal, timedelta]:
    """Months, whose length depends on the calendar, and the rest."""
    if len(text) > _LONGEST_SPELLING or not text.isascii():
        raise ValueError(text)
    if text.isdigit():
        return Decimal(0), timedelta(milliseconds=int(text))
    # isodate would accept a sign, and read a bare "PT" as no time at all.
    if not text.startswith("P") or text.endswith("T"):
        raise ValueError(text)
    period = isodate.parse_duration(text, as_timedelta_if_possible=False)
    return period.years * 12 + period.months, period.tdelta
