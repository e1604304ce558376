from decimal import Decimal

import pytest

from pausegate.interpreter.messages import PauseKind
from tests.rig.flows import edge, flow, screen
from tests.rig.simulation import Simulation

OPTIONS = [{"value": "eur", "label": "Euro"}, {"value": 1, "label": "One"}]
WHO = {"name": "who", "type": "text", "required": True}


def asking(*fields):
    return Simulation(flow(screen("ask", *fields)))


def test_a_screen_is_shown_with_its_templates_filled():
    ask = screen("ask", WHO | {"defaultValue": "{guess}"}, title="Order {n}", description="Is it {guess}?")

    pause = Simulation(flow(ask, defaults={"n": 7, "guess": "Ada"})).at("ask")

    assert pause.kind is PauseKind.SCREEN
    assert pause.detail == {
        "nodeId": "ask",
        "title": "Order 7",
        "description": "Is it Ada?",
        "fields": [WHO | {"defaultValue": "Ada"}],
    }


def test_a_screen_without_a_title_shows_its_label():
    assert asking(WHO).at("ask").detail["title"] == "Ask"


@pytest.mark.parametrize(
    ("field", "good", "bad"),
    [
        ({"type": "text"}, "x", 1),
        ({"type": "number"}, 0, "1"),
        ({"type": "number"}, 1, True),
        ({"type": "currency", "min": Decimal("0.01")}, Decimal("0.01"), 0),
        ({"type": "percent", "max": 100}, 100, Decimal("100.00000000000000000001")),
        ({"type": "boolean"}, False, 0),
        ({"type": "email"}, "ada@example.test", "ada@example"),
        ({"type": "url"}, "https://example.test", "javascript:void(0)"),
        ({"type": "date"}, "2028-02-29", "2027-02-29"),
        ({"type": "datetime"}, "2027-01-31T12:00:00Z", "2027-01-31"),
        ({"type": "time"}, "14:30", "25:00"),
        ({"type": "select", "options": OPTIONS}, "eur", "usd"),
        ({"type": "select", "options": OPTIONS}, 1, True),
        ({"type": "select"}, "eur", ["eur"]),
        ({"type": "multiselect", "options": OPTIONS}, ["eur", 1], ["eur", "usd"]),
        ({"type": "multiselect", "options": OPTIONS}, ["eur"], "eur"),
    ],
)
def test_an_answer_is_held_to_its_fields_type_options_and_range(field, good, bad):
    run = asking({"name": "x", "required": True, **field})

    assert run.refused_answers("ask", x=good) == {}
    assert list(run.refused_answers("ask", x=bad)) == ["x"]


@pytest.mark.parametrize("answers", [{}, {"who": None}, {"who": ""}, {"who": "  "}, {"who": []}])
def test_a_required_field_is_not_satisfied_by_a_blank_or_by_its_default(answers):
    assert asking(WHO | {"defaultValue": "Ada"}).refused_answers("ask", **answers) == {"who": "is required"}


def test_each_faulty_field_is_named():
    run = asking(WHO, {"name": "age", "type": "number"}, {"name": "optional"})

    assert set(run.refused_answers("ask", age="old", stray=1)) == {"who", "age", "stray"}


def test_a_hidden_field_is_not_required():
    run = asking({"name": "other", "type": "boolean"}, WHO | {"visibleWhen": "other == true"})

    assert run.refused_answers("ask", other=False) == {}
    assert run.refused_answers("ask", other=True) == {"who": "is required"}


def test_a_visibility_condition_that_cannot_be_evaluated_lifts_no_requirement():
    assert asking(WHO | {"visibleWhen": "missing > 1"}).refused_answers("ask") == {"who": "is required"}


@pytest.mark.parametrize(
    ("fields", "config", "params", "pauses"),
    [
        ([], {}, {}, False),
        ([], {"waitForInput": True}, {}, True),
        ([WHO], {}, {}, True),
        ([WHO], {"waitForInput": False}, {}, False),
        ([WHO], {}, {"who": "Ada"}, False),
        ([WHO], {}, {"who": 7}, True),
        ([WHO], {"waitForInput": True}, {"who": "Ada"}, True),
        ([WHO, {"name": "why", "required": True}], {}, {"who": "Ada"}, True),
    ],
)
def test_a_screen_pauses_unless_told_not_to_or_answered_by_the_trigger(fields, config, params, pauses):
    run = Simulation(flow(screen("ask", *fields, **config), inputs=["who"]), params)

    assert bool(run.open) is pauses


def test_the_triggers_answers_do_not_satisfy_a_second_visit():
    edges = [edge("start", "ask"), edge("ask", "ask", type="back", condition="who == 'nobody'")]
    run = Simulation(flow(screen("ask", WHO), edges=edges, inputs=["who"]), {"who": "nobody"})

    assert run.ending is None
    assert run.resume("ask", {"who": "Ada"}).ending.status == "completed"
