"""The dates that a filter can name, such as `{today}` and `{30_days_ago}`. Days are those of UTC."""

import re
from datetime import UTC, datetime, timedelta

from pausegate.interpreter.expressions.dates import add_days, add_months, out_of_calendar
from pausegate.interpreter.values import timestamp

_NEAR_DAYS = {"yesterday": -1, "today": 0, "tomorrow": 1}
_NEAR_PERIODS = {"last": -1, "current": 0, "next": 1}
_DAYS_IN = {"day": 1, "week": 7}
_MONTHS_IN = {"month": 1, "quarter": 3, "year": 12}
_BOUNDARY = re.compile(r"(?:(last|current|next)_)?(week|month|quarter|year)_(start|end)")
_DISTANCE = re.compile(r"([0-9]{1,20})_(minute|hour|day|week|month|year)s?_(ago|from_now)")


def date_named(name: str, now: datetime) -> str | None:
    """A day or an instant, or None for any other name. Raises `ExpressionError` outside the calendar."""
    now = now.astimezone(UTC)
    if name == "now":
        return timestamp(now)
    if name in _NEAR_DAYS:
        return _day(add_days(now, _NEAR_DAYS[name]))
    if found := _BOUNDARY.fullmatch(name):
        which, period, side = found.groups("current")
        start = _moved(_start_of(period, now), _NEAR_PERIODS[which], period)
        return _day(start if side == "start" else add_days(_moved(start, 1, period), -1))
    if found := _DISTANCE.fullmatch(name):
        count, unit, direction = found.groups()
        moment = _moved(now, -int(count) if direction == "ago" else int(count), unit)
        return timestamp(moment) if unit in ("minute", "hour") else _day(moment)
    return None


def _start_of(period: str, now: datetime) -> datetime:
    if period == "week":
        return add_days(now, -now.weekday())
    return now.replace(month=now.month - (now.month - 1) % _MONTHS_IN[period], day=1)


def _moved(moment: datetime, count: int, unit: str) -> datetime:
    if unit in _MONTHS_IN:
        return add_months(moment, count * _MONTHS_IN[unit])
    if unit in _DAYS_IN:
        return add_days(moment, count * _DAYS_IN[unit])
    try:
        return moment + timedelta(**{f"{unit}s": count})
    except OverflowError:
        raise out_of_calendar() from None


def _day(moment: datetime) -> str:
    return moment.date().isoformat()
