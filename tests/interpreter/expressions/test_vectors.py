"""Answers recorded from ObjectStack, read from the conformance kit beside the checkout."""

from datetime import datetime
from pathlib import Path

import pytest

from pausegate.interpreter.expressions import ExpressionError, Scope, evaluate, holds, render
from pausegate.interpreter.values import decode

VECTORS = Path(__file__).resolve().parents[4] / "shared" / "conformance" / "expressions.jsonl"
if not VECTORS.exists():
    pytest.skip("the conformance kit is not beside this checkout", allow_module_level=True)

RUNNERS = {"condition": holds, "value": evaluate, "template": render}
LINES = enumerate(map(decode, VECTORS.read_text().splitlines()), start=1)
CURRENT = [
    pytest.param(number, vector, id=f"line-{number}") for number, vector in LINES if not vector.get("legacy")
]

# ObjectStack refuses these although they have one sensible answer. By line of the file.
ANSWERED_HERE = {
    20: True,
    101: [{"sku": sku, "code": sku.lower()} for sku in ("A-1", "B-2", "C-3")],
    107: [1, "two", True],
    135: "Northwind_Traders",
    144: 1,
    176: True,
    186: False,
    189: True,
    206: "2026-03-15T00:00:00.000Z",
    299: ["2026-03-16T00:00:00.000Z", "2026-03-17T00:00:00.000Z"],
}


def same(left, right):
    if isinstance(left, dict) and isinstance(right, dict):
        return left.keys() == right.keys() and all(same(left[key], right[key]) for key in left)
    if isinstance(left, list) and isinstance(right, list):
        return len(left) == len(right) and all(map(same, left, right))
    return left == right and isinstance(left, bool) == isinstance(right, bool)


@pytest.mark.parametrize(("line", "vector"), CURRENT)
def test_an_expression_gives_the_recorded_answer(line, vector):
    scope = Scope(vector["variables"], datetime.fromisoformat(vector["now"]), vector.get("user"))
    run = RUNNERS[vector["kind"]]

    if line in ANSWERED_HERE:
        assert vector["error"]
        assert same(run(vector["source"], scope), ANSWERED_HERE[line])
    elif vector.get("error"):
        with pytest.raises(ExpressionError):
            run(vector["source"], scope)
    else:
        assert same(run(vector["source"], scope), vector.get("expect"))
