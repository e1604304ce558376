from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pytest

from pausegate.interpreter.messages import EventKind, PauseKind
from tests.rig.flows import edge, flow, mark, timer, wait
from tests.rig.simulation import NOW, Simulation


@pytest.mark.parametrize(
    ("duration", "due_at"),
    [
        ("PT90S", NOW + timedelta(seconds=90)),
        ("P2W", NOW + timedelta(weeks=2)),
        ("1500", NOW + timedelta(milliseconds=1500)),
        ("P1M", datetime(2027, 2, 28, 12, tzinfo=UTC)),
        ("P{days}D", NOW + timedelta(days=3)),
        ("{period}", NOW + timedelta(hours=1)),
    ],
)
def test_a_timer_is_due_at_an_absolute_moment(duration, due_at):
    pause = Simulation(flow(timer("nap", duration), defaults={"days": 3, "period": "PT1H"})).at("nap")

    assert (pause.kind, pause.due_at, pause.signal) == (PauseKind.TIMER, due_at, None)


@pytest.mark.parametrize("period", ["soon", None, True, ["P1D"], "P99999Y"])
def test_a_templated_duration_that_cannot_be_read_fails_the_node(period):
    run = Simulation(flow(timer("nap", "{period}"), inputs=["period"]), {"period": period})

    assert (run.ending.status, run.asked) == ("failed", [])
    assert "'nap'" in run.ending.error


@pytest.mark.parametrize("kind", [EventKind.TIMER, EventKind.RESUME])
def test_a_timer_that_fires_or_is_cut_short_says_when_it_was_due(kind):
    run = Simulation(flow(timer("nap", "PT1H"), mark("after")))

    run.deliver(kind, run.at("nap").id)

    assert run.state["variables"]["nap.waitUntil"] == "2027-01-31T13:00:00.000Z"
    assert run.trail == "after;"


def test_a_signal_wait_has_a_name_and_holds_until_it_is_resumed():
    run = Simulation(flow(wait(signal="documents"), mark("after")))
    pause = run.at("hold")

    assert (pause.kind, pause.signal, pause.due_at, run.trail) == (PauseKind.SIGNAL, "documents", None, "")
    assert run.resume("hold").trail == "after;"


def test_a_pause_id_depends_on_the_run_and_the_visit():
    definition = flow(wait(), edges=[edge("start", "hold"), edge("hold", "hold", type="back")])
    first = Simulation(definition).at("hold").id

    assert Simulation(definition, stepwise=True).at("hold").id == first
    assert Simulation(definition, run_id="run_2").at("hold").id != first
    assert Simulation(definition).resume("hold").at("hold").id != first


@pytest.mark.parametrize(
    ("kind", "good", "bad"),
    [
        ("string", "", 1),
        ("number", Decimal("1.5"), True),
        ("boolean", False, 0),
        ("object", {}, []),
        ("array", [], {}),
    ],
)
def test_a_signals_inputs_are_held_to_their_declared_types(kind, good, bad):
    run = Simulation(flow(wait(inputSchema={"x": {"type": kind, "required": True}})))

    assert run.refused_answers("hold", x=good) == {}
    assert run.refused_answers("hold", x=bad) == {"x": f"must be of type {kind}"}


def test_an_input_schema_refuses_what_is_missing_and_what_it_does_not_name():
    schema = {"iban": {"type": "string", "required": True}, "note": {"type": "string"}}

    assert set(Simulation(flow(wait(inputSchema=schema))).refused_answers("hold", stray=1)) == {
        "iban",
        "stray",
    }
