from datetime import UTC, datetime
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pausegate.interpreter.expressions import (
    ExpressionError,
    Scope,
    TemplateError,
    as_text,
    is_constant,
    render,
    render_text,
    template_faults,
)
from pausegate.interpreter.values import check

SCOPE = Scope(
    {
        "price": Decimal("19.99"),
        "id": 2**63 - 1,
        "digits": "250",
        "row": {"days": 3, "note": None, "due": "2027-02-01", "content-type": "json"},
        "send-mail.status": "sent",
        "tags": ["a", "{price}"],
    },
    datetime(2027, 1, 31, 8, tzinfo=UTC),
    {"id": "sam", "email": "sam@example.test"},
)
AMOUNTS = st.decimals(-(10**15), 10**15, places=2)


def cel(source):
    return {"dialect": "cel", "source": source}


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        ("{0.1 + 0.2}", Decimal("0.3")),
        ("{price * 100}", 1999),
        ("{round(1.005 * 100) / 100}", Decimal("1.01")),
        ("{floor(1 / 3 * 3)}", 1),
        ("{2 / 3}", Decimal("0." + "6" * 33 + "7")),
        ("{id + 1}", 2**63),
        ("{2 + 3 * 4 - -1}", 15),
        ("{10 - 2 - 3}", 5),
        ("{price-1}", Decimal("18.99")),
        ("{row.note + 1}", 1),
        ("{digits == 250 && digits !== 250}", True),
        ("{price > 10 ? 'price is high' : \"it's low\"}", "price is high"),
        ("{'No. ' + row.days}", "No. 3"),
        ("{'\\u007b'}x{'\\u007d'}", "{x}"),
        ("{ghost ?? 0}", 0),
        ("{ghost == null}", True),
        ("{false && 1 / 0}", False),
        ("{ghost}", None),
        ("{tags.1}", "{price}"),
        ("{tags.2}", None),
        ("{row.content-type} {send-mail.status}", "json sent"),
        ("{TODAY() + row.days}", "2027-02-03"),
        ("{NOW() - row.days * 2}", "2027-01-25T08:00:00.000Z"),
        ("{$User.Id} {{ current_user.email }}", "sam sam@example.test"),
        ("Pay {{ price }} in {{row.days}} days", "Pay 19.99 in 3 days"),
        ("{{ price }}", Decimal("19.99")),
        ('{"a": {"n": {price}}}', '{"a": {"n": 19.99}}'),
        ({"{price}": [{"n": cel("row.days * 2")}, "{tags.0}"]}, {"{price}": [{"n": 6}, "a"]}),
    ],
)
def test_a_template_gives_the_exact_value(template, expected):
    assert repr(render(template, SCOPE)) == repr(expected)


@pytest.mark.parametrize(
    "text", ["", '{"ok": true}', '[{"a": {"b": 1}}, {}]', "p {color: red}", "a { b", "{ }"]
)
def test_text_without_a_placeholder_stays_as_it_is(text):
    assert render(text, SCOPE, strict=True) == text
    assert is_constant({"nested": [text]})


@pytest.mark.parametrize(
    ("template", "cause"),
    [
        ("{prise * 2}", "prise has no value"),
        ("{prise > 100}", "prise has no value"),
        ("{price / 0}", "division by zero"),
        ("{digits + 1}", "would join"),
        ("{row.due + 7}", "would join"),
        ("{tags * 2}", "not a list"),
        ("{round(row.note)}", "not null"),
        ("{TODAY() + 0.5}", "whole number of days"),
        ("{TODAY() + ghost}", "ghost has no value"),
        ("{TODAY() + id}", "outside the years"),
    ],
)
def test_a_template_fails_rather_than_guess(template, cause):
    with pytest.raises(TemplateError, match=cause) as failure:
        render(f"x {template}", SCOPE)

    assert template in str(failure.value)


@pytest.mark.parametrize("template", ["{ghost}", "A{ghost}", "A{row.note}", {"$in": ["{row.ghost}"]}])
def test_strict_rendering_refuses_a_placeholder_with_no_value(template):
    with pytest.raises(TemplateError, match="has no value"):
        render(template, SCOPE, strict=True)


def test_strict_rendering_keeps_a_null_that_is_the_whole_string():
    assert render(["{row.note}"], SCOPE, strict=True) == [None]


def test_failing_cel_is_not_a_template_error():
    with pytest.raises(ExpressionError) as failure:
        render([cel("ghost")], SCOPE)

    assert not isinstance(failure.value, TemplateError)


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (None, ""),
        (False, "false"),
        (Decimal("100.00"), "100"),
        (Decimal("-0.0"), "0"),
        (Decimal("1E+3"), "1000"),
        (Decimal("1.50E-10"), "1.5e-10"),
        (10**25 + 1, "10000000000000000000000001"),
        ({"é": [Decimal("2.50"), None]}, '{"é":[2.5,null]}'),
    ],
)
def test_a_value_reads_plainly_inside_text(value, text):
    assert as_text(value) == text
    assert render_text(cel("v"), Scope({"v": value}, SCOPE.now)) == text


def test_faults_are_reported_by_path():
    config = {"a": ["{price +}", "{tomorrow} {30_days_ago}", "{rund(1)}"], "b": {"c": cel("{x} > 1")}}

    faults = dict(template_faults(config))

    assert list(faults) == [("a", 0), ("a", 2), ("b", "c")]
    assert "did you mean 'round'" in faults["a", 2]


@pytest.mark.parametrize("value", ["{a}", "{{ a }}", "{a +}", [{"k": cel("1")}]])
def test_a_placeholder_or_an_envelope_is_not_constant(value):
    assert not is_constant(value)


@settings(derandomize=True, deadline=None)
@given(AMOUNTS, AMOUNTS)
def test_amounts_add_up_to_the_cent(a, b):
    scope = Scope({"a": a, "b": b}, SCOPE.now)

    assert render("{a + b}", scope) == a + b
    assert render("{a / 7 * 7 - b}", scope) == a - b
    assert Decimal(render_text("{a}", scope)) == a


WORDS = "price id digits row row.note ghost tags 0 1e399 'x' + - * / % < == ?? ? : ! ( ) , min( NOW() ' {"


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.lists(st.sampled_from(WORDS.split()), max_size=5))
def test_any_placeholder_gives_storable_json_or_a_template_error(words):
    template = "{" + " ".join(words) + "}"
    try:
        value = render(template, SCOPE)
    except TemplateError as error:
        assert "in `{" in str(error)
    else:
        check(value)
        assert not list(template_faults(template))
