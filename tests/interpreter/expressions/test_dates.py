from datetime import UTC, datetime
from decimal import Decimal

import pytest

from pausegate.interpreter.expressions import ExpressionError, moment_after
from pausegate.interpreter.values import timestamp

START = datetime(2028, 1, 31, tzinfo=UTC)


@pytest.mark.parametrize(
    ("duration", "expected"),
    [
        ("P1M", "2028-02-29T00:00:00.000Z"),
        ("P1Y1M", "2029-02-28T00:00:00.000Z"),
        ("P1M1D", "2028-03-01T00:00:00.000Z"),
        ("P0.5Y", "2028-07-31T00:00:00.000Z"),
        ("P0.5M", "2028-02-14T12:00:00.000Z"),
        ("P2W", "2028-02-14T00:00:00.000Z"),
        ("PT1,5H", "2028-01-31T01:30:00.000Z"),
        ("PT0.25S", "2028-01-31T00:00:00.250Z"),
        ("1500", "2028-01-31T00:00:01.500Z"),
        (Decimal("1500.0"), "2028-01-31T00:00:01.500Z"),
        (0, "2028-01-31T00:00:00.000Z"),
    ],
)
def test_a_duration_follows_the_calendar(duration, expected):
    assert timestamp(moment_after(duration, START)) == expected


@pytest.mark.parametrize(
    "duration", ["", "P", "PT", "P1DT", "P1H", "P-1D", "3 days", "²", None, True, [1], Decimal("1.5")]
)
def test_an_unreadable_duration_is_refused(duration):
    with pytest.raises(ExpressionError, match="cannot be read"):
        moment_after(duration, START)


@pytest.mark.parametrize("duration", ["-P1D", -1])
def test_a_negative_duration_is_refused(duration):
    with pytest.raises(ExpressionError, match="is negative"):
        moment_after(duration, START)


@pytest.mark.parametrize("duration", ["P8000Y", "P9999999D", f"P{10**50}Y", f"PT{10**50}S", 10**30])
def test_a_duration_past_the_end_of_the_calendar_is_refused(duration):
    with pytest.raises(ExpressionError, match="year 9999"):
        moment_after(duration, START)
