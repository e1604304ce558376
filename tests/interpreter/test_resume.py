from decimal import Decimal
from typing import Literal

import pytest

from pausegate.interpreter.graph import NODE_TYPES, Authority, Node
from pausegate.interpreter.resume import MAX_NAMES
from tests.rig.flows import approval, assign, edge, flow, mark, node, post, screen, wait
from tests.rig.simulation import Simulation


def round_the_approval(params):
    """A small amount goes straight to the wait."""
    edges = [
        edge("start", "gate", condition="amount > limit"),
        edge("start", "hold", isDefault=True),
        edge("gate", "hold"),
    ]
    definition = flow(approval(), wait(), edges=edges, inputs=["amount", "iban"], defaults={"limit": 1000})
    return Simulation(definition, params)


def branching(amount):
    edges = [
        edge("start", "hold"),
        edge("hold", "large", label="large", condition="amount > 1000"),
        edge("hold", "small", label="small", isDefault=True),
        edge("hold", "other", label="other"),
    ]
    definition = flow(wait(), *map(mark, ["large", "small", "other"]), edges=edges, inputs=["amount"])
    return Simulation(definition, {"amount": amount})


def test_a_node_type_that_declares_no_resume_policy_is_closed():
    class Silent(Node):
        type: Literal["silent"]

    assert Silent.resumed_by is Authority.SERVICE


@pytest.mark.parametrize(
    ("kind", "is_open"), [("wait", True), ("screen", True), ("approval", False), ("http", False)]
)
def test_waits_and_screens_are_open_to_callers_and_other_pauses_are_not(kind, is_open):
    assert (NODE_TYPES[kind].resumed_by is Authority.CALLER) is is_open


def test_inputs_become_variables_and_output_keys_go_under_the_node():
    run = Simulation(flow(wait(), assign("keep", seen="{who}/{hold.ref}")))
    assert run.forbidden("hold", {"who": "Ada"}, {"ref": 7}) == {}

    run.resume("hold", {"who": "Ada"}, {"ref": 7})

    assert run.state["variables"]["seen"] == "Ada/7"


@pytest.mark.parametrize(
    "name", ["$runId", "$new", "record", "previous", "vars", "record.amount", "sum", "sum.x", "total", ""]
)
def test_a_resume_cannot_write_a_reserved_name_a_nodes_outputs_or_what_a_node_computed(name):
    run = Simulation(flow(assign("sum", total=5), wait()))

    assert list(run.forbidden("hold", {name: 1})) == [f"inputs.{name}"]


@pytest.mark.parametrize("key", ["$x", "a.b", ""])
def test_an_output_key_must_be_a_plain_name(key):
    assert list(Simulation(flow(wait())).forbidden("hold", output={key: 1})) == [f"output.{key}"]


def test_a_resume_writes_a_bounded_number_of_variables():
    run = Simulation(flow(wait()))
    most = {f"v{number}": number for number in range(MAX_NAMES)}

    assert run.forbidden("hold", most) == {}
    assert list(run.forbidden("hold", most, {"more": 1})) == ["(body)"]


@pytest.mark.parametrize(
    "pause", [wait(inputSchema={"total": {"type": "number"}}), screen("hold", {"name": "total"})]
)
def test_a_pause_that_names_a_computed_variable_may_write_it(pause):
    run = Simulation(flow(assign("sum", total=5), pause))

    assert run.resume("hold", {"total": 6}).state["variables"]["total"] == 6


@pytest.mark.parametrize("name", ["amount", "limit", "iban"])
def test_a_route_round_an_approval_pins_the_variables_and_the_inputs_left_out(name):
    run = round_the_approval({"amount": 5})

    assert list(run.forbidden("hold", {name: 50_000})) == [f"inputs.{name}"]


def test_a_pinned_value_may_be_repeated():
    assert round_the_approval({"amount": 5}).forbidden("hold", {"amount": Decimal("5.00")}) == {}


def test_a_start_condition_pins_what_it_saw():
    definition = flow(node("start", "start", condition="amount < 10"), wait(), approval(), inputs=["amount"])

    assert list(Simulation(definition, {"amount": 5}).forbidden("hold", {"amount": 50})) == ["inputs.amount"]


def test_an_input_may_change_until_the_run_has_acted_on_it():
    run = Simulation(flow(wait(), approval(), inputs=["amount"]), {"amount": 5})

    run.resume("hold", {"amount": 50})

    assert run.at("gate").detail["inputs"] == {"amount": 50}


def test_a_resume_that_another_branch_has_overtaken_fails_the_run_and_writes_nothing():
    edges = [edge("start", "left"), edge("start", "right"), edge("left", "gate")]
    definition = flow(wait("left"), wait("right"), approval(), edges=edges, inputs=["amount"])
    run = Simulation(definition, {"amount": 5})
    late = {"note": "x", "amount": 50}
    assert run.forbidden("right", late) == {}

    run.resume("left").resume("right", late)

    assert (run.ending.status, run.state["variables"]["amount"]) == ("failed", 5)
    assert "note" not in run.state["variables"]


@pytest.mark.parametrize(
    ("amount", "label", "trail"),
    [
        (5000, "large", "large;"),
        (5, "large", ""),
        (5, "small", "small;"),
        (5000, "small", ""),
        (5000, "other", "other;"),
        (5000, None, "large;other;"),
    ],
)
def test_a_branch_label_narrows_the_choice_but_gets_past_no_condition(amount, label, trail):
    run = branching(amount).resume("hold", label=label)

    assert (run.ending.status, run.trail) == ("completed", trail)


def test_an_unknown_branch_label_is_refused_with_the_nearest_one():
    assert "did you mean 'large'?" in branching(5).forbidden("hold", label="lagre")["branchLabel"]


def test_no_screen_changes_the_value_with_which_the_run_went_round_an_approval():
    ask = screen("ask", {"name": "amount"}, {"name": "note"}, waitForInput=True)
    edges = [
        edge("start", "gate", condition="amount > 1000"),
        edge("start", "ask", isDefault=True),
        edge("gate", "ask"),
    ]
    run = Simulation(flow(approval(), ask, edges=edges, inputs=["amount"]), {"amount": 100})

    assert "round an approval" in run.forbidden("ask", {"amount": 50_000})["inputs.amount"]
    assert run.forbidden("ask", {"amount": 100, "note": "thanks"}) == {}


def test_a_screen_may_mend_a_value_on_the_way_to_an_approval():
    ask = screen("ask", {"name": "email"}, waitForInput=True)
    edges = [
        edge("start", "ask", condition="email == ''"),
        edge("start", "gate", isDefault=True),
        edge("ask", "gate"),
    ]
    run = Simulation(flow(approval(), ask, edges=edges, inputs=["email"]), {"email": ""})

    assert run.forbidden("ask", {"email": "a@example.test"}) == {}


def test_a_resume_cannot_redirect_a_call_by_overwriting_a_constant():
    run = Simulation(flow(wait(), post("pay", "{base}/pay"), defaults={"base": "https://erp.example"}))

    assert "not an input" in run.forbidden("hold", {"base": "https://elsewhere.example"})["inputs.base"]


def test_an_output_cannot_pose_as_a_field_of_a_variable_that_shares_the_nodes_id():
    run = Simulation(flow(approval(), wait("invoice"), inputs=["invoice"]), {"invoice": {"amount": 1}})

    assert list(run.decide("gate", "approve").forbidden("invoice", output={"amount": 9})) == ["output.amount"]


def test_after_an_approval_a_wait_takes_only_the_names_that_it_declares():
    run = Simulation(flow(approval(), wait(), wait("typed", inputSchema={"iban": {"type": "string"}})))

    assert "no approver" in run.decide("gate", "approve").forbidden("hold", {"iban": "XX"})["inputs.iban"]
    assert run.resume("hold").forbidden("typed", {"iban": "XX"}) == {}
