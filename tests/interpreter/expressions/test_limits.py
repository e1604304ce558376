from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pausegate.interpreter.expressions import ExpressionError, Scope, TemplateError, evaluate, render
from pausegate.interpreter.expressions.sizes import measure
from pausegate.interpreter.values import encode

NOW = datetime(2027, 1, 1, tzinfo=UTC)
ROWS = [{"n": n} for n in range(50_000)]
SCOPE = Scope({"rows": ROWS, "text": "a" * 1_000_000, "power": "1e999999999"}, NOW)


@pytest.mark.parametrize(
    ("source", "limit"),
    [
        ("[[1]]" + ".map(v, v + v)" * 28, "steps"),
        ("['ab']" + ".map(v, v + v)" * 28, "characters"),
        ("[1]" + ".map(v, [v, v, v])" * 25, "steps"),
        ("rows.all(a, rows.all(b, true)) || true", "steps"),
        ("rows.map(r, rows)", "bytes"),
        ("text.replace('a', text)", "characters"),
        ("rows.map(r, '').join(text)", "characters"),
        ("text.matches('a[ab]{500}c')", "steps"),
        ("power * 2", "digits"),
        ("1e999", "digits"),
        ("(" * 100 + "1" + ")" * 100, "nested"),
        ("1" + " " * 10_000, "10,000 characters"),
    ],
    ids=lambda text: text[:30],
)
def test_runaway_cel_is_stopped(source, limit):
    with pytest.raises(ExpressionError, match=limit):
        evaluate(source, SCOPE)


@pytest.mark.parametrize(
    ("template", "limit"),
    [
        ("{text}" * 5, "characters"),
        ("{text + text + text + text + text}", "characters"),
        (["{text}"] * 40, "bytes"),
        ("{1e999999999}", "digits"),
        ("{1e300 * 1e300}", "digits"),
        ("{1e-300 * 1e-300}", "digits"),
        ("{" + "(" * 1000 + "1" + ")" * 1000 + "}", "nested"),
        ("{" + "!" * 1000 + "1}", "nested"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_runaway_template_is_stopped(template, limit):
    with pytest.raises(TemplateError, match=limit):
        render(template, SCOPE)


@pytest.mark.parametrize(
    ("template", "limit"),
    [
        (["{x}", "{x}"], "bytes"),
        (["{x}"], "nested"),
        ({"dialect": "cel", "source": "[x, x]"}, "bytes"),
        ({"dialect": "cel", "source": "{'k': x}"}, "nested"),
    ],
)
def test_a_variable_cannot_grow_without_end_over_many_assignments(template, limit):
    variables = {"x": "a" * 1000}

    with pytest.raises(ExpressionError, match=limit):
        for _ in range(100):
            variables["x"] = render(template, Scope(variables, NOW))


def test_a_pattern_that_would_backtrack_for_ever_gets_an_answer():
    assert evaluate("text.matches('^(a+)+b$')", SCOPE) is False


def test_fifty_thousand_rows_can_be_filtered():
    assert evaluate("rows.filter(r, r.n % 2 == 0)", SCOPE) == ROWS[::2]


def test_reading_one_row_leaves_the_others_untouched():
    # Anything that converted or measured the list would fail on this item.
    rows = [{"n": 1}, object()]
    scope = Scope({"rows": rows}, NOW)

    assert evaluate("rows[0].n + size(vars.rows)", scope) == 3
    assert render("{rows}", scope) is rows


JSON = st.recursive(
    st.none() | st.integers() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=2), inner, max_size=3),
    max_leaves=6,
)


@settings(derandomize=True, deadline=None, max_examples=50)
@given(JSON, st.lists(JSON, max_size=2))
def test_a_remembered_size_is_the_one_a_fresh_worker_would_measure(item, items):
    scope = Scope({"long": list(range(2000)), "item": item, "items": items}, NOW)

    joined = evaluate(
        "long + [item, {'é': [item, 1.5 * 1], 2: {}}, [], now()] + items + [items + [1]]", scope
    )

    assert measure(joined) == measure(list(joined))
    assert measure(joined).size == len(encode(joined))
