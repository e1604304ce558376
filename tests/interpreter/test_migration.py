"""Which changes a run may be moved across."""

from functools import partial

import pytest

from pausegate.interpreter.migration import CannotMigrate, migrate
from pausegate.interpreter.validation import validate_flow
from pausegate.testing import FlowRun
from tests.rig.approving import edges_of
from tests.rig.flows import approval, assign, attempt, flow, graph, loop, mark, node, parallel, post, wait

NODES = [
    *map(wait, ("hold", "later", "other")),
    approval("gate"),
    approval("extra", "controller"),
    *(post(name, f"https://bank.example/{name}") for name in ("pay", "again")),
    assign("lower", amount=1),
    mark("note"),
    node("tell", "notify", recipients=["clerk"], title="Hello"),
    node("refuse", "end", outcome="refused", message="No"),
    node("look", "http", url="https://bank.example/typo", method="GET"),
    parallel("both", [approval("inner")], [mark("beside")]),
]


def revision(paths, *changed):
    edges = [each | {"id": f"e{number}"} for number, each in enumerate(edges_of(*paths.split("; ")))]
    used = {edge["target"] for edge in edges}
    nodes = {each["id"]: each for each in (*NODES, *changed) if each["id"] in used}
    return flow(*nodes.values(), edges=edges, inputs=["amount"], name="moved")


def move(old, new, steps="", mapping=None):
    run = FlowRun(old, {"amount": 3000}, stubs={"pay": {}, "look": {}})
    for step in steps.split():
        run.decide("gate", step) if step in ("approve", "reject") else run.resume(step)
    positions = run._state["run"]["progress"]["positions"].values()
    visited = {name for each in positions for name in each.get("visits", ())} - {
        each.get("node") for each in positions
    }
    return migrate(validate_flow(old), validate_flow(new), run._state, mapping or {}, visited, "1")


LINE, ROUTED = "start hold gate approve:pay", "start hold amount>1000?gate approve:pay; hold amount<=1000?pay"


@pytest.mark.parametrize(
    ("old", "new", "steps"),
    [
        (LINE, revision("start hold note tell gate approve:pay"), ""),
        (LINE, revision("start hold extra approve:gate approve:pay"), ""),
        (LINE, revision("start hold gate approve:extra approve:pay again"), "hold"),
        (ROUTED, revision(ROUTED, post("pay", "https://bank.example/v2")), "hold"),
        ("start gate approve:later pay", revision("start gate approve:later again"), "approve"),
        ("start both pay", revision("start both again"), ""),
        (
            "start look gate",
            revision("start look gate", node("look", "http", url="https://bank.example/right", method="GET")),
            "",
        ),
        (ROUTED, revision(ROUTED, wait("hold", "renamed")), ""),
    ],
)
def test_a_change_that_keeps_every_approval_is_allowed(old, new, steps):
    assert move(revision(old), new, steps).places


@pytest.mark.parametrize(
    ("old", "new", "steps", "mapping", "words"),
    [
        (LINE, revision("start hold pay"), "", {}, "'gate' is gone"),
        (LINE, revision("start gate approve:hold pay"), "", {}, "past 'gate'"),
        (LINE, revision("start hold gate approve:later pay"), "", {"hold": "later"}, "past 'gate'"),
        (LINE, revision(LINE, approval("gate", "starter")), "", {}, "not as it was"),
        (LINE, revision(LINE, approval("gate", "starter")), "hold", {}, "has changed"),
        (LINE, revision(ROUTED), "", {}, "not as it was"),
        (LINE, revision(LINE + "; hold again"), "", {}, "not as it was"),
        (LINE, revision("start hold pay gate"), "", {}, "not as it was"),
        (LINE, revision("start hold gate reject:pay"), "hold", {}, "not as it was"),
        (
            LINE,
            revision("start hold extra approve:gate approve:pay; extra reject:pay"),
            "",
            {},
            "not as it was",
        ),
        (LINE, revision("start hold extra approve:gate approve:pay"), "hold", {}, "past 'extra'"),
        (ROUTED, revision(ROUTED.replace("1000", "5000")), "", {}, "not as it was"),
        (ROUTED, revision(ROUTED.replace(">1000", ">5000")), "hold", {}, "not as it was"),
        (ROUTED, revision(ROUTED.replace("start", "start lower")), "", {}, "not as it was"),
        (ROUTED, revision(ROUTED + "; hold pay"), "", {}, "not as it was"),
        ("start both pay", revision("start both; start pay"), "", {}, "not as it was"),
        (
            "start gate approve:later pay; gate reject:other",
            revision("start gate approve:later pay; gate reject:other"),
            "reject",
            {"other": "later"},
            "past 'gate'",
        ),
        (
            "start gate approve:pay; gate reject:other",
            revision("start gate approve:pay; gate reject:other pay"),
            "reject",
            {},
            "not as it was",
        ),
        (
            "start hold pay later",
            revision("start hold pay later"),
            "hold",
            {"later": "hold"},
            "'pay' a second time",
        ),
        (
            "start gate reject:refuse",
            revision("start gate reject:refuse", node("refuse", "end")),
            "",
            {},
            "not as it was",
        ),
        (
            "start gate approve:pay",
            revision("start hold gate approve:pay"),
            "",
            {},
            "'hold' would lie behind",
        ),
        (
            "start gate approve:later pay",
            revision("start gate approve:again later pay"),
            "approve",
            {},
            "'again' would lie behind",
        ),
        ("start pay later", revision("start later gate"), "", {}, "'pay' has written, and is gone"),
        (LINE, revision(LINE), "", {"hold": "pay"}, "node of that type"),
        (LINE, revision(LINE), "", {"hodl": "hold"}, "did you mean 'hold'"),
    ],
)
def test_a_change_that_could_miss_an_approval_or_repeat_a_write_is_refused(old, new, steps, mapping, words):
    with pytest.raises(CannotMigrate, match=words):
        move(revision(old), new, steps, mapping)


@pytest.mark.parametrize("block", [partial(attempt, "block"), partial(loop, "block", [1])])
def test_a_write_does_not_come_again_in_the_same_pass_through_a_block(block):
    pay = post("pay", "https://bank.example")

    with pytest.raises(CannotMigrate, match="a second time"):
        move(flow(block(pay, wait())), flow(block(wait(), pay)))


def test_what_follows_a_block_counts_if_a_rejection_can_leave_it():
    branch = graph(
        approval("gate"),
        mark("yes"),
        mark("no"),
        mark("end"),
        edges=edges_of("gate approve:yes end", "gate reject:no end"),
    )
    both = node("both", "parallel", branches=[branch, graph(mark("beside"))])

    with pytest.raises(CannotMigrate, match="not as it was"):
        move(revision("start both trail=='yes'?pay", both), revision("start both pay", both))
