import pytest

from pausegate.interpreter.advance import MAX_VISITS, advance
from pausegate.interpreter.messages import EventKind
from pausegate.interpreter.state import FORMAT, NewerStateError
from tests.rig.flows import assign, edge, flow, mark, node, wait
from tests.rig.simulation import NOW, Simulation


def fan_out(*edges, **rest):
    """From the start to a mark for each of `edges`, given as (target, options)."""
    marks = [mark(target) for target, _ in edges]
    return flow(*marks, edges=[edge("start", target, **options) for target, options in edges], **rest)


def sizes(*edges):
    conditions = [
        {"label": "huge", "expression": "amount > 1000"},
        {"label": "large", "expression": "amount > 100"},
    ]
    return flow(
        node("size", "decision", conditions=conditions),
        *map(mark, ["huge", "large", "other"]),
        edges=[
            edge("start", "size"),
            edge("size", "huge", label="huge"),
            edge("size", "large", label="large"),
            *edges,
        ],
        inputs=["amount"],
    )


@pytest.mark.parametrize("stepwise", [False, True])
def test_each_true_condition_is_followed_to_its_end_before_the_plain_edges(stepwise):
    definition = flow(
        *map(mark, ["plain", "first", "deeper", "closed", "second", "fallback"]),
        edges=[
            edge("start", "plain"),
            edge("start", "fallback", isDefault=True),
            edge("start", "first", condition="true"),
            edge("start", "closed", condition="false"),
            edge("start", "second", condition="true"),
            edge("first", "deeper"),
        ],
    )

    run = Simulation(definition, stepwise=stepwise)

    assert run.trail == "first;deeper;second;plain;"
    assert run.ending.status == "completed"


def test_a_default_edge_is_followed_when_no_condition_is_true():
    run = Simulation(fan_out(("c", {}), ("b", {"isDefault": True}), ("a", {"condition": "false"})))

    assert run.trail == "b;c;"


def test_a_closed_edge_leaves_a_skipped_step_for_its_target():
    run = Simulation(fan_out(("a", {"condition": "false", "id": "closed"})))

    assert [(step["nodeId"], step["status"]) for step in run.steps] == [
        ("start", "success"),
        ("a", "skipped"),
    ]
    assert run.steps[1]["skippedBy"] == {"nodeId": "start", "edgeId": "closed"}


def test_a_condition_that_cannot_be_evaluated_fails_the_run_instead_of_opening_the_default():
    run = Simulation(fan_out(("a", {"condition": "missing > 1", "id": "broken"}), ("b", {"isDefault": True})))

    assert (run.ending.status, run.trail) == ("failed", "")
    assert "edge 'broken'" in run.ending.error


@pytest.mark.parametrize(("amount", "trail"), [(5000, "huge;"), (500, "large;"), (5, "other;")])
@pytest.mark.parametrize("fallback", [{"label": "default"}, {"isDefault": True}])
def test_a_decision_takes_its_first_true_condition_or_else_its_default(amount, trail, fallback):
    assert Simulation(sizes(edge("size", "other", **fallback)), {"amount": amount}).trail == trail


def test_a_decision_with_no_match_and_no_default_ends_that_path():
    run = Simulation(sizes(edge("size", "other")), {"amount": 5})

    assert (run.ending.status, run.trail) == ("completed", "")


def test_the_node_that_closes_a_diamond_runs_once_for_each_arrival():
    edges = [edge("start", "a"), edge("start", "b"), edge("a", "last"), edge("b", "last")]

    assert Simulation(flow(mark("a"), mark("b"), mark("last"), edges=edges)).trail == "a;b;last;last;"


@pytest.mark.parametrize("stepwise", [False, True])
def test_later_edges_wait_for_a_conditional_path_that_has_paused(stepwise):
    edges = [
        edge("start", "hold", condition="true"),
        edge("start", "second", condition="true"),
        edge("start", "plain"),
        edge("hold", "first"),
    ]
    definition = flow(wait(), mark("first"), mark("second"), mark("plain"), edges=edges)
    run = Simulation(definition, stepwise=stepwise)

    assert run.trail == ""
    assert run.resume("hold").trail == "first;second;plain;"


def test_a_resume_cannot_make_a_run_take_both_of_two_alternatives():
    edges = [
        edge("start", "hold", condition="amount > 1000"),
        edge("start", "small", condition="amount <= 1000"),
    ]
    run = Simulation(flow(wait(), mark("small"), edges=edges, inputs=["amount"]), {"amount": 5000})

    run.resume("hold", {"amount": 5})

    assert (run.ending.status, run.trail) == ("completed", "")


def test_a_later_condition_may_read_what_the_pause_before_it_supplies():
    edges = [edge("start", "hold", condition="true"), edge("start", "a", condition="answer == 'yes'")]
    run = Simulation(flow(wait(), mark("a"), edges=edges))

    assert run.resume("hold", {"answer": "yes"}).trail == "a;"


def test_each_pause_of_a_fan_out_is_resumed_by_itself():
    edges = [edge("start", "left"), edge("start", "right"), edge("left", "a"), edge("right", "b")]
    run = Simulation(flow(wait("left"), wait("right"), mark("a"), mark("b"), edges=edges))
    assert run.at("left").id != run.at("right").id

    run.resume("right")
    assert (run.trail, run.ending) == ("b;", None)

    run.resume("left")
    assert (run.trail, run.ending.status) == ("b;a;", "completed")


def test_an_end_node_ends_only_its_own_path():
    run = Simulation(flow(node("done", "end"), wait(), edges=[edge("start", "done"), edge("start", "hold")]))

    assert run.ending is None
    assert run.resume("hold").ending.status == "completed"


def test_a_refusing_end_node_ends_the_whole_run_as_refused():
    refusal = node("no", "end", outcome="refused", message="Not for {who}")
    edges = [edge("start", "hold"), edge("start", "no")]

    run = Simulation(flow(wait(), refusal, edges=edges, inputs=["who"]), {"who": "Ada"})

    assert (run.ending.status, run.ending.error) == ("refused", "Not for Ada")


def test_a_cycle_that_never_ends_fails_the_run():
    edges = [edge("start", "a"), edge("a", "a", type="back")]

    run = Simulation(flow(mark("a"), edges=edges))

    assert (run.ending.status, run.trail) == ("failed", "a;" * MAX_VISITS)


def test_an_event_that_nothing_awaits_moves_nothing():
    run = Simulation(flow(wait("first"), wait("second"), mark("a")))
    ended = run.at("first").id
    run.resume("first")

    run.deliver(EventKind.RESUME, ended, {"inputs": {"late": 1}})

    assert [pause.node_id for pause in run.open] == ["second"]
    assert "late" not in run.state["variables"]


def test_state_from_a_later_release_is_refused_instead_of_failing_the_run():
    run = Simulation(flow(wait()))
    run.state["run"]["progress"]["format"] = FORMAT + 1

    with pytest.raises(NewerStateError):
        advance(run.flow, run.state, [], NOW)


def test_a_route_sees_assignments_in_the_order_written():
    edges = [edge("start", "sum"), edge("sum", "a", condition="gross == 12")]

    assert Simulation(flow(assign("sum", net=10, gross="{net + 2}"), mark("a"), edges=edges)).trail == "a;"
