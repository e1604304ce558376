from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest

from pausegate.interpreter.expressions import Scope, evaluate, holds, render

NOW = datetime(2027, 1, 31, tzinfo=UTC)

in_both_languages = pytest.mark.parametrize(
    "read", [evaluate, lambda path, scope: render("{" + path + "}", scope)], ids=["cel", "template"]
)


@in_both_languages
def test_flat_names_nest(read):
    scope = Scope({"call.status": 200, "call.response": {"id": "p1"}, "caller": "x"}, NOW)

    assert read("call.response.id", scope) == "p1"
    assert read("call", scope) == {"status": 200, "response": {"id": "p1"}}


@in_both_languages
def test_an_input_cannot_shadow_the_output_of_a_node(read):
    scope = Scope({"call.status": 500, "call": {"status": 200, "note": "mine"}}, NOW)

    assert read("call.status", scope) == 500
    assert read("call.note", scope) == "mine"
    assert read("call", scope) == {"status": 500, "note": "mine"}
    assert scope.variables["call"]["status"] == 200


def test_an_input_cannot_fill_a_gap_in_the_output_of_a_node():
    scope = Scope({"call.response": {}, "call": {"response": {"paid": True}}}, NOW)

    assert not holds("has(call.response.paid)", scope)
    assert render("{call.response.paid}", scope) is None


@in_both_languages
@pytest.mark.parametrize("own", [None, 5, ["a"], {"id": "o1"}])
def test_a_variable_named_like_a_node_keeps_its_own_value(read, own):
    scope = Scope({"order": own, "order.count": 1}, NOW)

    assert read("order", scope) == own
    assert read("order.count", scope) == 1


@in_both_languages
def test_no_variable_can_pose_as_the_current_user(read):
    variables = {"current_user": {"id": "boss"}, "current_user.id": "boss"}

    assert read("current_user.id", Scope(variables, NOW, {"id": "sam"})) == "sam"
    assert read("current_user", Scope(variables, NOW)) is None


@in_both_languages
def test_a_change_to_the_variables_is_seen_at_once(read):
    variables = {"n": 1}
    scope = Scope(variables, NOW)
    assert read("n", scope) == 1

    variables["n"] = 2

    assert read("n", scope) == 2


def test_vars_reaches_every_variable():
    scope = Scope({"vars": 1, "a.b": 2, "key": "b"}, NOW)

    assert evaluate("vars", scope) == {"vars": 1, "a": {"b": 2}, "key": "b"}
    assert holds("vars.a[key] == 2 && has(vars.a.b) && !has(vars.z)", scope)


def test_record_means_the_variables_only_when_there_is_no_record():
    assert holds("has(record.n)", Scope({"n": 1}, NOW))
    assert not holds("has(record.n)", Scope({"n": 1, "record": {}}, NOW))


def test_threads_that_share_an_expression_each_get_their_own_answer():
    source = "xs.filter(x, string(x).matches('[0-9]') && now().getMonth() == 0).map(x, x + n)"

    def run(n):
        return evaluate(source, Scope({"xs": list(range(200)), "n": n}, NOW))

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(run, range(32))) == [list(range(n, n + 200)) for n in range(32)]
