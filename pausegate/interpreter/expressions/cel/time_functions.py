"""CEL's functions on timestamps and durations. The calendar is UTC's unless a zone is given."""

import re
from collections.abc import Callable
from datetime import datetime, timedelta
from fractions import Fraction
from functools import partial

from pausegate.interpreter.expressions.cel.frame import Frame
from pausegate.interpreter.expressions.cel.kinds import NUMBERS, Int, Value, int64, kind, mismatch, whole
from pausegate.interpreter.expressions.dates import add_days, add_months, read_instant, to_the_millisecond
from pausegate.interpreter.expressions.errors import ExpressionError, LimitError, quoted
from pausegate.interpreter.expressions.numbers import read_number, round_half_up
from pausegate.interpreter.values import timestamp

_STANDARD_CALL_STEPS = 15
# The library would also take a file name, or "localtime", which differs from one worker to the next.
_ZONE = re.compile(r"[+-]?\d\d:\d\d|[A-Z][\w+-]{1,20}(?:/[\w+-]{1,20}){0,2}", re.ASCII)
_DURATION_UNITS = {
    "getHours": timedelta(hours=1),
    "getMinutes": timedelta(minutes=1),
    "getSeconds": timedelta(seconds=1),
    "getMilliseconds": timedelta(milliseconds=1),
}
_DATE_PARTS = ("getFullYear", "getMonth", "getDate", "getDayOfMonth", "getDayOfWeek", "getDayOfYear")


def _described(value: Value) -> str:
    return quoted(value) if type(value) is str else kind(value)


def _standard(frame: Frame, source: str, **arguments: Value) -> Value:
    from pausegate.interpreter.expressions.cel.library import standard

    frame.budget.spend(_STANDARD_CALL_STEPS)
    return standard(source, **arguments)


def instant(frame: Frame, value: Value) -> datetime:
    frame.budget.spend(2)
    moment = read_instant(value) if type(value) is str else value
    if not isinstance(moment, datetime):
        raise ExpressionError(f"expected a timestamp or an ISO date, not {_described(value)}")
    return moment


def _today(frame: Frame) -> datetime:
    frame.budget.spend(2)
    return to_the_millisecond(frame.scope.now).replace(hour=0, minute=0, second=0, microsecond=0)


def _truncated(value: Value) -> int:
    number = read_number(value) if type(value) is str else value
    if type(number) not in NUMBERS:
        raise ExpressionError(f"expected a number, not {_described(value)}")
    return int(number)  # type: ignore[arg-type]


def _add_months(frame: Frame, start: Value, months: Value) -> datetime:
    frame.budget.spend(_STANDARD_CALL_STEPS)
    return add_months(instant(frame, start), _truncated(months))


def _days_between(frame: Frame, start: Value, end: Value) -> Int:
    span = instant(frame, end) - instant(frame, start)
    tick = timedelta.resolution
    return Int(round_half_up(Fraction(span // tick, timedelta(days=1) // tick)))


def _convert(name: str, example: str, frame: Frame, value: Value) -> Value:
    if kind(value) == name:
        return value
    converted = None
    if type(value) is str and len(value) < 100 and "\0" not in value:
        converted = _standard(frame, f"{name}(value)", value=value)
    elif type(value) in NUMBERS and name == "timestamp":
        converted = _standard(frame, "timestamp(value)", value=int(int64(whole(value, "seconds"))))
    if converted is None:
        raise ExpressionError(f"{name}() needs text such as {example!r}, not {_described(value)}")
    return converted


def _part(name: str, frame: Frame, value: Value, zone: Value = "UTC") -> Int:
    if type(value) is timedelta:
        if name not in _DURATION_UNITS:
            raise mismatch(f"{name}()", value)
        count = abs(value) // _DURATION_UNITS[name]
        return Int(-count if value < timedelta(0) else count)
    moment = instant(frame, value)
    known = type(zone) is str and _ZONE.fullmatch(zone)
    part = _standard(frame, f"moment.{name}(zone)", moment=moment, zone=zone) if known else None
    if part is None:
        # The search for a zone is slow, so a loop must not go on to try the next.
        raise LimitError(f"unknown time zone {_described(zone)}")
    return Int(part)


FUNCTIONS: dict[str, Callable[..., Value]] = {
    "now": lambda frame: to_the_millisecond(frame.scope.now),
    "today": _today,
    "daysFromNow": lambda frame, days: add_days(_today(frame), whole(days, "days")),
    "daysAgo": lambda frame, days: add_days(_today(frame), -whole(days, "days")),
    "date": instant,
    "datetime": instant,
    "addDays": lambda frame, start, days: add_days(instant(frame, start), _truncated(days)),
    "addMonths": _add_months,
    "daysBetween": _days_between,
    "isoDate": lambda frame, value: instant(frame, value).date().isoformat(),
    "isoDatetime": lambda frame, value: timestamp(instant(frame, value)),
    "timestamp": partial(_convert, "timestamp", "2026-01-31T09:00:00Z"),
    "duration": partial(_convert, "duration", "1h30m"),
}
METHODS: dict[str, Callable[..., Value]] = {
    name: partial(_part, name) for name in (*_DATE_PARTS, *_DURATION_UNITS)
}
