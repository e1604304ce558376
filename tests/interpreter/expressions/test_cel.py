from datetime import UTC, datetime
from decimal import Decimal

import pytest
from cel_expr_python import cel
from cel_expr_python.ext import ext_strings
from hypothesis import given, settings
from hypothesis import strategies as st

from pausegate.interpreter.expressions import ExpressionError, Scope, check_cel, evaluate, holds

NOW = datetime(2027, 1, 31, 23, 45, 0, 123456, tzinfo=UTC)
ODD_ID = 2**53 + 1


def value_of(source, **variables):
    return evaluate(source, Scope(variables, NOW))


@pytest.mark.parametrize(
    "number", [Decimal("19.90"), ODD_ID, 2**70 + 1, Decimal("0.12345678901234567890123")]
)
@pytest.mark.parametrize(
    "source",
    ["n", "[n][0]", "{'k': n}.k", "true ? n : 0", "coalesce(null, n)", "max(n, 0)", "[n].map(x, x)[0]"],
)
def test_a_number_that_is_only_passed_along_keeps_every_digit(source, number):
    assert repr(value_of(source, n=number)) == repr(number)


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("id == 9007199254740993", True),
        ("id == 9007199254740992", False),
        ("id == 9007199254740993.0", True),
        ("id > 9007199254740992.5", True),
        ("id in [9007199254740992]", False),
        ("id + 2", ODD_ID + 2),
        ("id % 2", 1),
        ("id / 3", ODD_ID // 3),
        ("-id", -ODD_ID),
        ("string(id)", "9007199254740993"),
    ],
)
def test_neighbouring_64_bit_ids_stay_apart(source, expected):
    assert value_of(source, id=ODD_ID) == expected


@pytest.mark.parametrize("source", ["id * 1.5", "id / 2"])
def test_arithmetic_that_would_round_an_id_is_refused(source):
    with pytest.raises(ExpressionError, match="would lose digits"):
        value_of(source, id=ODD_ID)


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("price == 19.99", True),
        ("'é👍' != '' && -price == - 19.99", True),
        ("1 -.5", Decimal("0.5")),
        ("0.1 + 0.2", Decimal("0.30000000000000004")),
        ("2.5 * 2", 5),
        ("qty / 2", Decimal("1.5")),
        ("int(qty) / 2", 1),
        ("text * 2", 24),
        ("round(-2.5)", -2),
        ("round(0.49999999999999994)", 0),
        ("abs(-7) / 2", Decimal("3.5")),
        ("[1, 2.0] + [qty] + [now()]", [1, 2, 3, "2027-01-31T23:45:00.123Z"]),
        ("{1: 'one', 3: 'three'}[qty]", "three"),
        ("true in ones", False),
        ("1 in flags", False),
        ("type(qty) == double && string == type(text)", True),
        ("[?row.?a, ?row.?b]", [None]),
        ("{?'k': row.?b}", {}),
        ("row.?b.c.orValue('none')", "none"),
        ("ones[?4].or(optional.of(2)).value()", 2),
        ("has(row.a) && !has(row.a.x) && !has(row.a.x.y)", True),
        ("ones.map(qty, [qty].map(qty, qty + 1)[0] + qty) + [qty]", [3, 3]),
        ("joinNonEmpty([' a ', null, qty], '-')", "a-3"),
        ("text.substring(0, 2)", "12"),
        ("isoDate(now())", "2027-01-31"),
        ("isoDate('2027-03-01T01:00:00+02:00')", "2027-02-28"),
        ("isoDatetime('2027-03-01')", "2027-03-01T00:00:00.000Z"),
        ("isoDate(addMonths(today(), 1))", "2027-02-28"),
        ("isoDatetime(now()) == now()", True),
        ("now().getDate('Asia/Tokyo')", 1),
        ("duration('90m').getHours()", 1),
        ("now() - today()", "85500.123s"),
        ("int(timestamp(86400))", 86400),
    ],
)
def test_an_expression_gives_plain_json(source, expected):
    variables = {"price": Decimal("19.99"), "qty": 3, "text": "12", "row": {"a": None}}

    assert repr(value_of(source, **variables, ones=[1], flags=[True])) == repr(expected)


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("total > 1", "no variable is named 'total'"),
        ("list", "no variable is named 'list'"),
        ("row.b.c", "no such key 'b'"),
        ("has(row.b.c)", "no such key 'b'"),
        ("row.a.c", "cannot read 'c' of null"),
        ("[1][-1]", "outside a list of 1"),
        ("[1][0.5]", "whole number"),
        ("1.5 / 0 > 1", "division by zero"),
        ("1.5e300 * 1.5e300 * 0.5", "digits"),
        ("9223372036854775807 + 1", "64 bits"),
        ("'1' + 1", "does not apply to string and int"),
        ("daysFromNow(9999999)", "outside the years"),
        ("addMonths(now(), 1e30)", "outside the years"),
        ("now().getHours('localtime')", "unknown time zone"),
        ("'a'.matches('(')", "bad regular expression"),
        ("{'a': 1, 'a': 2}", "same key twice"),
    ],
)
def test_a_failure_names_its_cause_and_the_expression(source, cause):
    with pytest.raises(ExpressionError, match=cause) as failure:
        value_of(source, row={"a": None})

    assert source in str(failure.value)


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("{amount} > 1", "write amount for {amount}"),
        ("a >", "not valid CEL"),
        ("", "not valid CEL"),
        ("isblank(a)", "did you mean 'isBlank'"),
        ("xs.all(x, x.startWith('a'))", "did you mean 'startsWith'"),
        ("a.upper()", r"written upper\(x\)"),
        ("max(1, 2, 3)", "takes 2"),
        ("'\\u0000'", "NUL"),
        ("'\ud800'", "Unicode"),
        (7, "must be text"),
    ],
)
def test_a_mistake_is_found_without_running(source, cause):
    with pytest.raises(ExpressionError, match=cause):
        check_cel(source)


@pytest.mark.parametrize(
    ("value", "expected"),
    [(None, False), (0, False), (Decimal("0.0"), False), ("", False), ("no", True), ([], True), ({}, True)],
)
def test_a_condition_holds_unless_it_is_false_null_zero_or_blank(value, expected):
    assert holds("x", Scope({"x": value}, NOW)) is expected


def test_a_map_is_walked_in_key_order():
    assert value_of("m.map(k, k)", m={"b": 1, "c": 2, "a": 3}) == ["a", "b", "c"]


REFERENCE = cel.NewEnv(extensions=[ext_strings.ExtStrings()])


def call(form, *parts):
    return st.tuples(*parts).map(lambda filled: form.format(*filled))


def choice(*options):
    return st.sampled_from(options)


INTS = st.recursive(
    choice("0", "1", "2", "7", "-3", "9223372036854775807"),
    lambda inner: call("({} {} {})", inner, choice(*"+-*/%"), inner),
    max_leaves=4,
)
TEXTS = choice("''", "'a'", "'a,b,,a'", "','", "'Éa👍'")
POSITIONS = choice("0", "1", "2")
LISTS = st.lists(INTS, max_size=3).map(lambda items: f"[{', '.join(items)}]")
TESTS = st.recursive(
    call("({} {} {})", INTS, choice("<", "<=", "==", "!=", ">"), INTS) | call("({} in {})", INTS, LISTS),
    lambda inner: call("({} {} !{})", inner, choice("&&", "||"), inner),
    max_leaves=3,
)
STANDARD_CEL = st.one_of(
    call("{} ? {} : {}", TESTS, INTS, LISTS),
    call("{}.{}(x, 7 / x > {})", LISTS, choice("all", "exists", "exists_one", "filter"), INTS),
    call("({} + {}).map(x, x != 0, x * {})", LISTS, LISTS, INTS),
    call("{}.{}({})", TEXTS, choice("contains", "endsWith", "indexOf", "lastIndexOf", "matches"), TEXTS),
    call("'a,b,,a'.split({}, {})", TEXTS, POSITIONS),
    call("{}.replace({}, {}, {})", TEXTS, choice("'a'", "','"), TEXTS, POSITIONS),
    # The reference refuses a substring that runs to the very end, so the text is padded.
    call("({} + 'xyz').upperAscii().substring({}, {})", TEXTS, POSITIONS, POSITIONS),
)


@settings(derandomize=True, deadline=None, max_examples=400)
@given(STANDARD_CEL)
def test_standard_cel_means_what_it_means_to_the_reference_evaluator(source):
    expected = REFERENCE.compile(source, disable_check=True).eval()

    if expected.type() == cel.Type.ERROR:
        with pytest.raises(ExpressionError):
            value_of(source)
    else:
        assert repr(value_of(source)) == repr(expected.plain_value())
