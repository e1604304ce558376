import pytest

from pausegate.interpreter.messages import Close, Dispatch, EventKind, PauseKind
from tests.rig.flows import (
    approval,
    assign,
    attempt,
    edge,
    flow,
    loop,
    mark,
    node,
    parallel,
    post,
    timer,
    wait,
)
from tests.rig.simulation import Simulation

URL = "https://erp.example/pay"


def closed(run):
    return {effect.id for effect in run.asked if isinstance(effect, Close)}


def test_a_loop_pauses_for_each_item_under_an_id_of_its_own():
    run = Simulation(
        flow(loop("each", ["a", "b"], wait(), assign("note", trail="{trail}{item};")), mark("after"))
    )
    first = run.at("hold")
    second = run.resume("hold").at("hold")

    assert first.id != second.id
    assert run.resume("hold").trail == "a;b;after;"
    assert run.ending.status == "completed"


def test_a_loop_keeps_to_the_list_that_it_began_with():
    body = assign("grow", items=[1, 2, 3, 4], trail="{trail}{item};")

    assert Simulation(flow(loop("each", "{items}", body), defaults={"items": [1, 2]})).trail == "1;2;"


def test_branches_pause_side_by_side_and_join():
    run = Simulation(
        flow(parallel("both", [wait("a"), mark("x")], [approval("b"), mark("y")]), mark("after"))
    )

    assert run.decide("b", "approve").trail == "y;"
    assert run.resume("a").trail == "y;x;after;"


def test_a_failing_branch_closes_its_siblings_pauses_before_the_catch_runs():
    both = parallel("both", [wait(), mark("never")], [approval(), mark("nor")], [post("pay", URL)])
    run = Simulation(flow(attempt("guarded", both, catch=[mark("caught")]), mark("after")))
    pauses = {run.at("hold").id, run.at("gate").id}

    run.fail("pay")

    assert pauses <= closed(run)
    assert (run.trail, run.ending.status) == ("caught;after;", "completed")


def test_a_branch_stops_at_its_next_node_once_its_write_in_flight_is_resolved():
    both = parallel("both", [post("first", URL), post("second", URL)], [post("other", URL)])
    run = Simulation(flow(attempt("guarded", both, catch=[mark("caught")])))

    assert run.fail("other").trail == ""
    assert run.answer("first", status=200).trail == "caught;"
    assert {effect.node_id for effect in run.asked if isinstance(effect, Dispatch)} == {"first", "other"}


def test_a_guard_failure_passes_through_a_catch_and_a_fault_edge():
    guarded = attempt("guarded", post("pay", "{missing}"), catch=[mark("caught")], retry={"maxRetries": 2})
    edges = [edge("start", "guarded"), edge("guarded", "handled", type="fault")]
    run = Simulation(flow(guarded, mark("handled"), edges=edges))

    assert (run.ending.status, run.trail) == ("failed", "")


def test_a_rejection_inside_a_region_refuses_the_run_whatever_would_catch_a_failure():
    run = Simulation(
        flow(attempt("guarded", loop("each", [1], approval()), catch=[mark("caught")]), mark("after"))
    )

    assert (run.decide("gate", "reject").ending.status, run.trail) == ("refused", "")


def test_a_retried_try_asks_for_the_same_writes_under_the_same_keys():
    run = Simulation(flow(attempt("guarded", post("one", URL), post("two", URL), retry={"maxRetries": 1})))
    one = run.at("one")
    two = run.answer("one", status=200).at("two")
    backoff = run.fail("two").at("guarded")

    assert backoff.kind is PauseKind.BACKOFF
    assert run.deliver(EventKind.TIMER, backoff.id).at("one") == one
    assert run.answer("one", status=200).at("two") == two
    assert run.fail("two").ending.status == "failed"


def test_a_flows_retry_goes_on_from_the_failed_node():
    handling = {"strategy": "retry", "maxRetries": 1}
    run = Simulation(flow(mark("once"), post("pay", URL), mark("after"), errorHandling=handling))
    key = run.at("pay").key

    run.deliver(EventKind.TIMER, run.fail("pay").at("pay").id)

    assert run.at("pay").key == key
    assert run.answer("pay", status=200).trail == "once;after;"


def test_each_item_of_a_loop_writes_under_a_key_of_its_own():
    run = Simulation(flow(loop("each", [1, 1], post("pay", URL))))
    first = run.at("pay").key

    assert run.answer("pay", status=200).at("pay").key != first


def test_a_blocks_timeout_closes_what_is_inside_and_takes_the_fault_edge():
    slow = loop("slow", [1], timer("nap", "P1D")) | {"timeoutMs": 500}
    edges = [edge("start", "slow"), edge("slow", "done"), edge("slow", "late", type="fault")]
    run = Simulation(flow(slow, mark("done"), mark("late"), edges=edges))
    nap = run.at("nap")

    run.deliver(EventKind.TIMER, run.at("slow").id)

    assert nap.id in closed(run)
    assert run.trail == "late;"
    assert "timed out" in run.state["variables"]["$error"]["message"]


def with_deadline(deadline):
    hold = node(
        "hold", "wait", {"waitEventConfig": {"eventType": "signal", "signalName": "go", "deadline": deadline}}
    )
    edges = [edge("start", "hold"), edge("hold", "came"), edge("hold", "late", label="timeout")]
    return flow(hold, mark("came"), mark("late"), edges=edges, defaults={"by": "2027-02-03T10:00:00+01:00"})


@pytest.mark.parametrize(("deadline", "due"), [("P2D", "2027-02-02T12:00"), ("{by}", "2027-02-03T09:00")])
def test_only_the_deadline_follows_the_timeout_edge(deadline, due):
    run = Simulation(with_deadline(deadline))

    assert run.at("hold").due_at.isoformat().startswith(due)
    assert "branchLabel" in run.forbidden("hold", label="timeout")
    assert run.deliver(EventKind.TIMER, run.at("hold").id).trail == "late;"
    assert Simulation(with_deadline(deadline)).resume("hold").trail == "came;"


def test_a_map_keeps_results_in_order_and_its_concurrency_full():
    each = node("each", "map", collection=[10, 20, 30], flowName="child", concurrency=2, outputVariable="all")
    run = Simulation(flow(each, outputs=["all"]))

    def finish(index):
        [child] = [child for child in run.open if child.index == index]
        run.deliver(EventKind.RESULT, child.id, {"output": {"n": index}})
        return [child.index for child in run.open]

    assert [finish(1), finish(2), finish(0)] == [[0, 2], [0], []]
    assert run.ending.output["all"] == [{"n": 0}, {"n": 1}, {"n": 2}]


def retried_loop():
    read = node("read", "http", url=URL)
    return Simulation(
        flow(
            attempt(
                "guarded",
                read,
                loop("each", "{read.response}", post("pay", URL, body="{item}")),
                retry={"maxRetries": 1},
            )
        )
    )


def retry_with(run, items):
    run.deliver(EventKind.TIMER, run.fail("pay").at("guarded").id)
    return run.answer("read", response=items)


def test_an_item_keeps_its_key_when_a_retry_reads_a_list_that_has_shifted():
    run = retried_loop().answer("read", response=[{"id": "a"}, {"id": "b", "seen": 1}])
    second = run.answer("pay").at("pay")

    assert retry_with(run, [{"id": "b", "seen": 2}, {"id": "c"}]).at("pay").key == second.key


def test_a_retry_fails_closed_when_items_without_ids_have_changed():
    run = retried_loop().answer("read", response=[{"no": 1, "seen": 1}, {"no": 2}]).answer("pay")

    assert "no 'id'" in retry_with(run, [{"no": 1, "seen": 2}, {"no": 2}]).ending.error


def test_a_map_of_large_inputs_starts_its_children_over_several_turns():
    each = node(
        "each", "map", collection=list(range(9)), flowName="child", concurrency=9, input={"text": "{text}"}
    )
    run = Simulation(flow(each, inputs=["text"]), {"text": "x" * 400_000})

    for started in (3, 6, 9):
        [rest] = [effect for effect in run.open if effect.id.startswith("pause_")]
        assert len(run.open) == started + 1
        run.deliver(EventKind.TIMER, rest.id)
    assert len(run.open) == 9
