from decimal import Decimal

import pytest

from tests.rig.flows import edge, flow, node
from tests.rig.processes import run_pausegate


def script(function, **beside):
    return node(
        "call", "script", beside, function=function, inputs={"amount": "{amount}"}, outputVariable="result"
    )


@pytest.mark.parametrize(
    ("function", "result"), [("double", Decimal("39.98")), ("later", {"amount": Decimal("19.99")})]
)
def test_a_function_gets_exact_inputs_and_its_result_becomes_a_variable(api, function, result):
    run = api.start(
        flow(script(function), inputs=["amount"], outputs=["result"]), {"amount": Decimal("19.99")}
    )

    assert run.first.data["output"]["result"] == result


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (script("broken"), "ValueError: no such ledger"),
        (script("doubel"), "did you mean 'double'"),
        (script("slow", timeoutMs=100), "100 ms"),
        (script("unwritable"), "object"),
    ],
)
def test_a_function_that_gives_no_result_takes_the_fault_edge_with_the_cause(api, call, words):
    handled = node("handled", "assignment", why="{$error.message}")
    edges = [edge("start", "call"), edge("call", "handled", type="fault")]

    assert words in api.start(flow(call, handled, edges=edges, outputs=["why"])).first.data["output"]["why"]


@pytest.mark.parametrize("name", ["nowhere:FUNCTIONS", "json:dumps"])
def test_a_worker_does_not_start_without_its_functions(name):
    result = run_pausegate("worker", PAUSEGATE_SETUP=name, PAUSEGATE_DATABASE_URL="sqlite:///unused.db")

    assert (result.returncode, f"PAUSEGATE_SETUP={name}" in result.stderr) == (1, True)
