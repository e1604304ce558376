import operator
from decimal import Decimal

import pytest
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st

from pausegate.errors import InvalidFilter, ValidationFailed
from pausegate.interpreter.filter_syntax import MAX_CONDITIONS, MAX_LISTED_VALUES, MAX_NESTING, syntax_faults
from pausegate.interpreter.values import is_number
from pausegate.records.contract import Sort

LONG = "x" * 62
NUMBERS = [0, 1, -1, 10, 100, 2**53, 2**53 + 1, -(2**63), 10**80, 10**80 + 1, -(10**80), -(10**80) - 1]
NUMBERS += map(Decimal, ["-0.0", "1.0", "1e2", "19.99", "19.990", "19.991", "-1.2", "-1.25", "1e-300", "0.1"])
TEXTS = ["", "1", "true", "a", "A", "ab", "B", "a%", "a_", "%", "'", '"', "\\", "é", "É", "ß", "SS", "\uffff"]
TEXTS += ["😀", " a", "a ", LONG, LONG + "a", LONG + "aa", LONG + "ab", LONG + "aB", "y" * 200]
SCALARS = [None, True, False, *NUMBERS, *TEXTS]
VALUES = [*SCALARS, [], [1], [Decimal("1.0")], [True], ["a"], {"a": 1, "b": 2}, {"b": 2, "a": 1}]
FIELDS = ["a", "A", "a.b", "it's \"%_\\"]
RECORDS = [
    {"id": f"r{row}"}
    | {
        field: VALUES[(row + 11 * column) % len(VALUES)]
        for column, field in enumerate(FIELDS)
        if not column or (row + column) % 4
    }
    for row in range(len(VALUES))
]


def same(left, right):
    if isinstance(left, list) and isinstance(right, list):
        return len(left) == len(right) and all(map(same, left, right))
    return isinstance(left, bool) == isinstance(right, bool) and left == right


def ordered(compare):
    def test(value, bound):
        return (is_number(value) if is_number(bound) else isinstance(value, str)) and compare(value, bound)

    return test


def textual(test):
    return lambda value, text: isinstance(value, str) and test(value, text)


ORACLE = {
    "$eq": same,
    "$ne": lambda value, other: not same(value, other),
    "$gt": ordered(operator.gt),
    "$gte": ordered(operator.ge),
    "$lt": ordered(operator.lt),
    "$lte": ordered(operator.le),
    "$between": lambda value, ends: ORACLE["$gte"](value, ends[0]) and ORACLE["$lte"](value, ends[1]),
    "$in": lambda value, listed: any(same(value, each) for each in listed),
    "$nin": lambda value, listed: not any(same(value, each) for each in listed),
    "$contains": textual(operator.contains),
    "$notContains": lambda value, text: not (isinstance(value, str) and text in value),
    "$icontains": textual(lambda value, text: text.casefold() in value.casefold()),
    "$startsWith": textual(str.startswith),
    "$endsWith": textual(str.endswith),
    "$null": lambda value, wanted: (value is None) == wanted,
    "$exists": lambda value, wanted: (value is not None) == wanted,
}


def matches(record, where):
    def holds(key, wanted):
        if key == "$not":
            return not matches(record, wanted)
        if key in ("$and", "$or"):
            return (all if key == "$and" else any)(matches(record, part) for part in wanted)
        tests = wanted if isinstance(wanted, dict) and set(wanted) <= set(ORACLE) else {"$eq": wanted}
        return all(ORACLE[name](record.get(key), operand) for name, operand in tests.items())

    return all(holds(*entry) for entry in where.items())


values, numbers, texts = st.sampled_from([*VALUES, "r1", "r2"]), *map(st.sampled_from, (NUMBERS, TEXTS))
OPERANDS = {
    **dict.fromkeys(["$eq", "$ne"], values),
    **dict.fromkeys(["$gt", "$gte", "$lt", "$lte"], numbers | texts),
    "$between": st.lists(numbers, min_size=2, max_size=2) | st.lists(texts, min_size=2, max_size=2),
    **dict.fromkeys(["$in", "$nin"], st.lists(values, max_size=4)),
    **dict.fromkeys(["$contains", "$notContains", "$icontains", "$startsWith", "$endsWith"], texts),
    **dict.fromkeys(["$null", "$exists"], st.booleans()),
}
operations = st.sampled_from(list(OPERANDS)).flatmap(lambda name: st.tuples(st.just(name), OPERANDS[name]))
tests = st.lists(operations, min_size=1, max_size=2).map(dict) | values
filters = st.recursive(
    st.dictionaries(st.sampled_from([*FIELDS, "id", "absent"]), tests, max_size=2),
    lambda inner: st.one_of(
        st.fixed_dictionaries({"$not": inner}),
        st.dictionaries(st.sampled_from(["$and", "$or"]), st.lists(inner, max_size=3), min_size=1),
    ),
    max_leaves=5,
)


@pytest.fixture(scope="module")
def mixed(first_object):
    first_object.add(*RECORDS)
    first_object.another().add(*RECORDS[:5])
    return first_object


def expected(where):
    return [record["id"] for record in RECORDS if matches(record, where)]


@settings(derandomize=True, max_examples=400, deadline=None, suppress_health_check=list(HealthCheck))
@given(where=filters)
def test_any_filter_finds_what_plain_python_finds(mixed, where):
    assume(not list(syntax_faults(where)))
    by_id = {"$and": [{"id": {"$in": [record["id"] for record in RECORDS[:30]]}}, where]}

    assert mixed.ids(where, limit=100) == expected(where)
    assert mixed.ids(by_id, limit=100) == expected(by_id)


@pytest.mark.parametrize(
    ("name", "operands"),
    [("$eq", VALUES)]
    + [(name, NUMBERS + TEXTS) for name in ("$gt", "$gte", "$lt", "$lte")]
    + [(name, TEXTS) for name in ("$contains", "$icontains", "$startsWith", "$endsWith")],
)
def test_every_value_compares_with_every_other_as_in_python(mixed, name, operands):
    for operand in operands:
        where = {"a": {name: operand}}
        assert mixed.ids(where, limit=100) == expected(where), where


@pytest.mark.parametrize("descending", [False, True])
def test_sorting_goes_by_type_then_value_then_age(mixed, descending):
    def rank(record):
        value = record["a"]
        kinds = [value is None, isinstance(value, bool), is_number(value), isinstance(value, str)]
        return kinds.index(True), 0 if value is None else value

    scalars = sorted(RECORDS[: len(SCALARS)], key=rank, reverse=descending)
    ids = [record["id"] for record in scalars]

    assert mixed.ids({"id": {"$in": ids}}, order=[Sort("a", descending)]) == ids
    assert mixed.ids({"id": {"$in": ids}}, order=[Sort("a", descending)], offset=3, limit=2) == ids[3:5]


def nested(levels, shape):
    where = {"a": {"$nin": [None, 1], "$endsWith": "a", "$icontains": "a"}, "A": {"$nin": [None, 1]}}
    for _ in range(levels):
        where = shape(where)
    return where


@pytest.mark.parametrize(
    "where",
    [
        nested(MAX_NESTING, lambda inner: {"a": {"$ne": 1}, "$not": inner}),
        nested(MAX_NESTING, lambda inner: {"a": {"$ne": 1}, "$or": [{"A": 1}, inner]}),
        {"$or": [{"a": {"$gt": number}} for number in range(MAX_CONDITIONS)]},
        {"$and": [{"a": {"$gt": number}} for number in range(MAX_CONDITIONS)]},
        {"$and": [{"a": {"$ne": number}} for number in range(MAX_CONDITIONS)]},
        {"a": {"$in": list(range(MAX_LISTED_VALUES))}},
        {"id": {"$in": [f"r{number}" for number in range(MAX_LISTED_VALUES)]}},
    ],
)
def test_a_filter_at_the_limits_works(mixed, where):
    assert mixed.ids(where, order=[Sort("absent")]) == expected(where)


@pytest.mark.parametrize(
    ("where", "cause"),
    [
        ({"a": {"$around": 1}}, "unknown operator"),
        ({"$nor": []}, "unknown operator"),
        ({"a": {"$gt": 1, "b": 2}}, "unknown operator"),
        ({"a": {}}, "needs a value"),
        ({"a": {"$gt": None}}, "a number or text"),
        ({"a": {"$between": [1, "z"]}}, "two numbers or two texts"),
        ({"a": {"$in": "ab"}}, "must be a list"),
        ({"$or": {"a": 1}}, "list of filters"),
        ([], "must be an object"),
        ({"a": "\0"}, "NUL"),
        ({"\0": 1}, "NUL"),
        ({"a": "\ud800"}, "surrogate"),
        ({"a": Decimal("1e999999")}, "digits"),
        (nested(MAX_NESTING + 1, lambda inner: {"$not": inner}), "levels deep"),
        ({"$or": [{"a": 1}] * (MAX_CONDITIONS + 1)}, "conditions"),
        ({"a": {"$in": [1] * (MAX_LISTED_VALUES + 1)}}, "values"),
    ],
)
def test_a_bad_filter_is_refused_with_its_cause(mixed, where, cause):
    with pytest.raises(InvalidFilter, match=cause):
        mixed.call("count", where)


@pytest.mark.parametrize(
    "query",
    [
        {"limit": -1},
        {"limit": 50_001},
        {"offset": 2**63},
        {"order": [Sort("\0")]},
        {"order": [Sort("a")] * 9},
        {"fields": [1]},
    ],
)
def test_a_bad_query_is_refused(mixed, query):
    with pytest.raises(ValidationFailed):
        mixed.find(**query)
