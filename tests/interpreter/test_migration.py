"""Which changes a run may be moved across."""

import pytest

from pausegate.interpreter.migration import CannotMigrate, migrate
from pausegate.interpreter.validation import validate_flow
from pausegate.testing import FlowRun
from tests.rig.approving import edges_of
from tests.rig.flows import approval, assign, flow, mark, node, parallel, post, wait

NODES = [
    *map(wait, ("hold", "later", "other")),
    approval("gate"),
    approval("extra", "controller"),
    *(post(name, f"https://bank.example/{name}") for name in ("pay", "again")),
    assign("lower", amount=1),
    mark("note"),
    node("tell", "notify", recipients=["clerk"], title="Hello"),
    parallel("both", [approval("inner")], [mark("beside")]),
]


def revision(paths, *changed):
    edges = [each | {"id": f"e{number}"} for number, each in enumerate(edges_of(*paths.split("; ")))]
    used = {edge["target"] for edge in edges}
    nodes = {each["id"]: each for each in (*NODES, *changed) if each["id"] in used}
    return flow(*nodes.values(), edges=edges, inputs=["amount"], name="moved")


def move(old, new, steps="", mapping=None):
    run = FlowRun(old, {"amount": 3000}, stubs={"pay": {}})
    for step in steps.split():
        run.decide("gate", step) if step in ("approve", "reject") else run.resume(step)
    visited = run._state["run"]["progress"]["positions"]["1"]["visits"].keys() - set(run.waiting_at)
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
        (LINE, revision(LINE), "", {"hold": "pay"}, "node of that type"),
        (LINE, revision(LINE), "", {"hodl": "hold"}, "did you mean 'hold'"),
    ],
)
def test_a_change_that_could_miss_an_approval_or_repeat_a_write_is_refused(old, new, steps, mapping, words):
    with pytest.raises(CannotMigrate, match=words):
        move(revision(old), new, steps, mapping)
