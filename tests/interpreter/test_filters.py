from datetime import UTC, datetime
from decimal import Decimal

import pytest

from pausegate.interpreter.expressions import Scope
from pausegate.interpreter.failures import GuardFailure, NodeFailure
from pausegate.interpreter.filters import fill_filter, filter_faults, matches_everything, only_id

NOW = datetime(2028, 3, 31, 0, 30, tzinfo=UTC)  # A Friday in a leap year.


def fill(template, user="sam", **variables):
    return fill_filter(template, Scope(variables, NOW, user and {"id": user}))


def cel(source):
    return {"dialect": "cel", "source": source}


def test_filled_values_keep_their_types_and_are_not_filled_again():
    template = {"a": "{n}", "b": {"$in": "{xs}"}, "c": "A{n}", "d": "{none}", "$or": [{"e": cel("xs[0]")}]}

    filled = fill(template, n=Decimal("19.99"), xs=["{today}", 2**63], none=None)

    assert filled == {
        "a": Decimal("19.99"),
        "b": {"$in": ["{today}", 2**63]},
        "c": "A19.99",
        "d": None,
        "$or": [{"e": "{today}"}],
    }


def test_a_variable_may_list_thousands_of_values():
    ids = [f"order-{number}" for number in range(10_000)]

    assert fill({"id": {"$in": "{ids}"}}, ids=ids) == {"id": {"$in": ids}}


@pytest.mark.parametrize("value", ["{missing}", "A{missing}", "A{none}", {"$in": ["{a.b}"]}, cel("missing")])
def test_a_placeholder_with_no_value_is_a_guard_failure(value):
    with pytest.raises(GuardFailure):
        fill({"title": value}, none=None)


@pytest.mark.parametrize(
    ("template", "supplied"),
    [
        ({"a": "{x}"}, {"$ne": None}),
        ({"a": cel("x")}, {"$ne": None}),
        ({"a": {"$ne": "{x}"}}, {"$ne": None}),
        ({"a": {"$in": "{x}"}}, [{"$gt": 0}]),
        ("{x}", {"a": {"$ne": None}}),
        ("{x}", {"$or": [{"a": 1}]}),
        ({"$or": "{x}"}, [{"a": {"$ne": None}}]),
        ({"$not": "{x}"}, {"a": {"$null": True}}),
    ],
)
def test_a_variable_cannot_supply_an_operator(template, supplied):
    with pytest.raises(GuardFailure, match="only values"):
        fill(template, x=supplied)


@pytest.mark.parametrize(
    ("template", "supplied"),
    [
        ("{x}", {}),
        ("{x}", None),
        ({"a": "{x}"}, {}),
        ({"$and": "{x}"}, []),
        ({"$or": "{x}"}, [{"a": 1}, {}]),
        ({"$or": [{"a": 1}, "{x}"]}, {}),
        ({"a": {"$nin": "{x}"}}, None),
        ({"a": {"$gt": "{x}"}}, None),
        ({"a": {"$contains": "{x}"}}, 1),
        ({"a": {"$null": "{x}"}}, "false"),
    ],
)
def test_an_empty_filter_or_an_operand_of_the_wrong_type_is_a_guard_failure(template, supplied):
    with pytest.raises(GuardFailure):
        fill(template, x=supplied)


def test_a_variable_may_supply_a_filter_of_plain_values():
    assert fill("{x}", x={"stage": "new"}) == {"stage": "new"}


def test_an_unknown_operator_registers_and_then_fails_the_node():
    template = {"amount": {"$gtee": 10}}

    assert list(filter_faults(template)) == []
    with pytest.raises(NodeFailure, match=r"did you mean '\$gte'") as failure:
        fill(template)
    assert not isinstance(failure.value, GuardFailure)


def test_faults_that_no_variable_can_mend_are_reported_with_their_paths():
    template = {
        "a": {"$in": "x", "$nin": "{xs}", "$between": ["{low}", cel("1")]},
        "b": "{1 +}",
        "{field}": 1,
        "$or": [3, "{part}", {"c": {"$gte": "{30_days_ago}"}}],
    }

    assert sorted(fault.field for fault in filter_faults(template)) == ["$or.0", "a.$in", "b", "{field}"]


def test_no_variable_can_pose_as_the_current_user():
    assert fill({"owner": "{current_user_id}"}, current_user_id="ann") == {"owner": "sam"}
    with pytest.raises(GuardFailure, match="no value"):
        fill({"owner": "{current_user_id}"}, user=None, current_user_id="ann")


@pytest.mark.parametrize(
    ("name", "date"),
    [
        ("now", "2028-03-31T00:30:00.000Z"),
        ("today", "2028-03-31"),
        ("yesterday", "2028-03-30"),
        ("tomorrow", "2028-04-01"),
        ("45_minutes_ago", "2028-03-30T23:45:00.000Z"),
        ("1_hour_from_now", "2028-03-31T01:30:00.000Z"),
        ("30_days_ago", "2028-03-01"),
        ("2_weeks_from_now", "2028-04-14"),
        ("1_month_ago", "2028-02-29"),
        ("2_years_from_now", "2030-03-31"),
        ("week_start", "2028-03-27"),
        ("current_week_end", "2028-04-02"),
        ("last_month_end", "2028-02-29"),
        ("next_month_start", "2028-04-01"),
        ("last_quarter_start", "2027-10-01"),
        ("quarter_end", "2028-03-31"),
        ("next_year_end", "2029-12-31"),
    ],
)
def test_a_date_placeholder_is_resolved(name, date):
    assert fill({"due": {"$lt": f"{{{name}}}"}}) == {"due": {"$lt": date}}


def test_a_variable_hides_the_date_of_the_same_name():
    assert fill({"a": "{today}", "b": "{tomorrow}T12"}, today="mine") == {"a": "mine", "b": "2028-04-01T12"}


@pytest.mark.parametrize("unit", ["minutes", "days", "months"])
def test_a_date_outside_the_calendar_is_a_guard_failure(unit):
    with pytest.raises(GuardFailure, match="9999"):
        fill({"due": f"{{{'9' * 20}_{unit}_ago}}"})


@pytest.mark.parametrize(
    ("where", "is_everything"),
    [
        ({}, True),
        ({"$and": []}, True),
        ({"$or": [{"a": 1}, {}]}, True),
        ({"$not": {"$or": []}}, True),
        ({"a": {"$nin": []}}, True),
        ({"a": {"$startsWith": ""}}, True),
        ({"$or": []}, False),
        ({"$not": {}}, False),
        ({"$and": [{}], "a": None}, False),
        ({"id": {"$exists": True}}, False),
    ],
)
def test_a_filter_that_narrows_nothing_is_recognised(where, is_everything):
    assert matches_everything(where) is is_everything


@pytest.mark.parametrize(
    ("where", "record_id"),
    [
        ({"id": "a"}, "a"),
        ({"stage": "open", "$and": [{"id": {"$eq": "a"}}]}, "a"),
        ({"id": {"$ne": "a"}}, None),
        ({"id": {"$in": ["a", "b"]}}, None),
        ({"$or": [{"id": "a"}, {"n": 1}]}, None),
        ({"id": None}, None),
        ({"id": 7}, None),
    ],
)
def test_only_equality_pins_an_id(where, record_id):
    assert only_id(where) == record_id
