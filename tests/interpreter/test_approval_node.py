from decimal import Decimal

import pytest

from pausegate.interpreter.messages import PauseKind
from tests.rig.flows import approval, assign, edge, flow, mark, post, screen, wait
from tests.rig.simulation import Simulation


def gated(*labels):
    """An edge from the approval for each label, to a mark of that name."""
    targets = {label or "unlabelled": label for label in labels}
    edges = [edge("gate", target, label=label) for target, label in targets.items()]
    return Simulation(flow(approval(), *map(mark, targets), edges=[edge("start", "gate"), *edges]))


def test_nothing_after_an_approval_runs_before_its_decision():
    run = gated("approve", "reject", None)

    assert [effect.kind for effect in run.asked] == [PauseKind.APPROVAL]
    assert (run.trail, run.ending) == ("", None)


@pytest.mark.parametrize(
    ("labels", "decision", "trail"),
    [
        (["approve", "reject"], "approve", "approve;"),
        (["approve", "reject", None], "reject", "reject;"),
        (["reject", None], "approve", "unlabelled;"),
        (["reject"], "approve", ""),
    ],
)
def test_a_decision_follows_only_its_own_edges(labels, decision, trail):
    run = gated(*labels).decide("gate", decision)

    assert (run.ending.status, run.trail) == ("completed", trail)
    assert run.state["variables"]["gate.decision"] == decision


@pytest.mark.parametrize("labels", [["approve"], [None], []])
def test_a_rejection_with_no_reject_edge_ends_the_run_as_refused(labels):
    run = gated(*labels).decide("gate", "reject")

    assert (run.ending.status, run.trail) == ("refused", "")


def test_the_snapshot_holds_inputs_answers_and_signal_values():
    nodes = [screen("ask", {"name": "why"}), wait(), assign("sum", total="{amount * 2}"), approval()]
    definition = flow(*nodes, inputs=["amount", "currency", "absent"], defaults={"currency": "EUR"})
    run = Simulation(definition, {"amount": Decimal("19.99"), "undeclared": 1})

    run.resume("ask", {"why": "desk"}).resume("hold", {"iban": "DE1"}, {"ref": 7})

    assert run.at("gate").detail["inputs"] == {
        "amount": Decimal("19.99"),
        "currency": "EUR",
        "why": "desk",
        "iban": "DE1",
        "hold.ref": 7,
    }


@pytest.mark.parametrize(
    "pause",
    [
        wait(),
        wait(inputSchema={"amount": {"type": "number"}}),
        screen("hold", {"name": "amount"}, waitForInput=True),
    ],
)
def test_what_was_approved_is_sent_even_where_a_later_pause_names_the_variable(pause):
    definition = flow(approval(), pause, post("pay", "https://bank.test"), inputs=["amount"])
    run = Simulation(definition, {"amount": 2**53}).decide("gate", "approve")

    assert "approver" in run.forbidden("hold", {"amount": 2**53 + 1})["inputs.amount"]
    assert run.resume("hold", {"amount": 2**53}).at("pay").request.body == '{"amount":9007199254740992}'


def test_another_branch_cannot_change_a_value_while_it_is_before_an_approver():
    pause = wait(inputSchema={"amount": {"type": "number"}})
    edges = [edge("start", "hold"), edge("start", "gate")]

    run = Simulation(flow(pause, approval(), edges=edges, inputs=["amount"]), {"amount": 5})

    assert list(run.forbidden("hold", {"amount": 6})) == ["inputs.amount"]


def test_an_input_left_out_of_the_snapshot_cannot_be_slipped_in_afterwards():
    run = Simulation(flow(approval(), wait(), inputs=["iban"])).decide("gate", "approve")

    assert list(run.forbidden("hold", {"iban": "DE1"})) == ["inputs.iban"]


def test_a_rejected_value_can_be_corrected_and_is_then_a_new_request():
    edges = [edge("start", "ask"), edge("ask", "gate"), edge("gate", "ask", label="reject", type="back")]
    run = Simulation(flow(screen("ask", {"name": "amount"}), approval(), edges=edges))
    first = run.resume("ask", {"amount": 900}).at("gate")

    second = run.decide("gate", "reject").resume("ask", {"amount": 400}).at("gate")

    assert second.id != first.id
    assert [pause.detail["inputs"] for pause in (first, second)] == [{"amount": 900}, {"amount": 400}]
