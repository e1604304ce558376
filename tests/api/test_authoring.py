import json

import pytest
from jsonschema import Draft202012Validator

from pausegate.interpreter.nodes import NODE_TYPES
from pausegate.interpreter.values import decode, is_same
from tests.rig.flows import approval, attempt, flow, loop, node, parallel, wait
from tests.rig.processes import run_pausegate


def evaluate(api, **trial):
    return api.post("outsider", "/expressions/evaluate", trial)


def test_an_author_can_try_an_expression(api):
    assert evaluate(api, kind="template", source="{0.1 + 0.2}").data == {"value": decode("0.3")}
    assert evaluate(api, kind="value", source="null").data == {"value": None}
    assert evaluate(api, kind="value", source="current_user.id", user={"id": "u"}).data == {"value": "u"}
    assert "amount" in evaluate(api, kind="condition", source="amount > 1").error["message"]


def test_the_recorded_answers_come_back_over_http(api, kit):
    vectors = [decode(line) for line in (kit / "expressions.jsonl").read_text().splitlines()]
    answered = [vector for vector in vectors if not vector.get("legacy") and not vector.get("error")]

    for vector in answered:
        trial = {key: vector[key] for key in ("kind", "source", "variables", "now", "user") if key in vector}
        assert is_same(evaluate(api, **trial).data["value"], vector.get("expect")), vector
    assert len(answered) > 200


@pytest.mark.parametrize("kind", NODE_TYPES)
def test_an_invented_key_is_refused_on_every_node_type_even_deep_in_a_region(api, kind):
    # Any key of an assignment's bare config is a variable, so it is invented only beside `assignments`.
    invented = node(
        "odd", kind, {"colour": "red"}, invented=1, **({"assignments": {}} if kind == "assignment" else {})
    )
    refused = api.post("admin", "/automation", flow(loop("each", [1], attempt("guarded", invented))))

    unknown = {
        fault["field"] for fault in refused.error["details"]["fields"] if fault["code"] == "unknown_field"
    }
    place = "nodes.1.config.body.nodes.0.config.try.nodes.0"
    assert unknown == {f"{place}.colour", f"{place}.config.invented"}


def test_the_printed_schema_takes_a_flow_and_refuses_an_invented_key():
    schema = json.loads(run_pausegate("schema").stdout)
    Draft202012Validator.check_schema(schema)
    validator, start = Draft202012Validator(schema), node("start", "start", schedule="0 8 * * *")

    validator.validate(flow(start, parallel("both", [wait()], [loop("each", "{items}", approval())])))
    assert not validator.is_valid(flow(parallel("both", [wait()], [approval(votes=2)])))
