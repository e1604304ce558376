"""Seeded fuzzing: a clear error or the right value. FUZZ_SEED and FUZZ_CASES make it go further."""

import copy
import math
import os
import random
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from fractions import Fraction

import pytest

from pausegate.api.data_filters import filter_object
from pausegate.cli.documents import read_document
from pausegate.errors import InvalidFilter
from pausegate.interpreter import expressions
from pausegate.interpreter.expressions import ExpressionError, Scope
from pausegate.interpreter.failures import NodeFailure
from pausegate.interpreter.filter_syntax import condition_of
from pausegate.interpreter.filters import fill_filter, filter_faults, matches_everything
from pausegate.interpreter.flow import load_flow
from pausegate.interpreter.validation import InvalidFlowError, validate_flow
from pausegate.interpreter.values import check, encode
from tests.chaos import flows
from tests.rig.flows import attempt, flow, loop, node, post
from tests.rig.stack import ROOT

CASES = int(os.environ.get("FUZZ_CASES", 1500))
NOW = datetime(2027, 1, 31, tzinfo=UTC)
SCOPE = Scope({"a": 7, "b": Decimal("2.5"), "s": "1e9", "xs": [1, None, "é"], "o": {"k": {}}}, NOW)
SCRAPS = [
    *"{}()[].,'\"\\?:!&|<>=+-*/%$ \n\t09eEPTYMWDHS²٣é\u2028😀",
    *("{{", "}}", "9" * 40, "1e999", "(" * 300, "!" * 300, "null", "NOW()", "a", "xs", "o.k", "$User"),
]
ODD = [
    None,
    True,
    0,
    -1,
    10**30,
    Decimal("0.5"),
    Decimal("1e30"),
    "",
    " ",
    "{",
    "{a}",
    "{xs}",
    "{o}",
    [],
    {},
    [[]],
    {"": {}},
]
ODD += ["start", "$and", "$in", "PT", {"$not": None}, {"dialect": "cel", "source": "a +"}, {"dialect": 1}]


@pytest.fixture
def chance(request):
    return random.Random(os.environ.get("FUZZ_SEED", "1") + request.node.name)


def garbled(chance, text):
    for _ in range(chance.randint(1, 3)):
        at = chance.randint(0, len(text))
        text = text[:at] + chance.choice(["", *chance.sample(SCRAPS, 3)]) + text[at + chance.randint(0, 2) :]
    return text


def places(value):
    if isinstance(value, dict | list):
        for key in list(value) if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places(value[key])


def damaged(chance, sound):
    whole = [copy.deepcopy(sound)]
    for _ in range(chance.randint(1, 2)):
        (parent, key), (other, other_key) = chance.choices(list(places(whole)), k=2)
        match chance.randrange(5):
            case 0 if parent is not whole:
                del parent[key]
            case 1 if isinstance(parent[key], str):
                parent[key] = garbled(chance, parent[key])
            case 2 if isinstance(parent, dict):
                parent[chance.choice([str(other_key), garbled(chance, key)])] = parent.pop(key)
            case 3:
                parent[key] = copy.deepcopy(other[other_key])
            case _:
                parent[key] = copy.deepcopy(chance.choice(ODD))
    return whole[0]


def a_sum(chance, depth=3):
    """Its text, and its exact value."""
    if not depth or chance.random() < 0.2:
        text = chance.choice(["a", "b", str(chance.randint(1, 999)), f"{chance.randint(1, 9999) / 100:.2f}"])
        return text, Fraction(SCOPE.variables.get(text, text))
    (left, x), (right, y) = a_sum(chance, depth - 1), a_sum(chance, depth - 1)
    return chance.choice(
        [
            (f"({left} + {right})", x + y),
            (f"({left} - {right} - 1)", x - y - 1),
            (f"({left} + 2 * {right})", x + 2 * y),
            (f"({left} / 8 * {right})", x / 8 * y) if depth == 1 else (f"-({left})", -x),
            (f"({left} < {right} ? {left} : {right})", min(x, y)),
            (f"floor({left})", Fraction(math.floor(x))),
        ]
    )


def test_templates(chance):
    for _ in range(CASES):
        text, value = a_sum(chance)
        assert Fraction(expressions.render(f"{{{text}}}", SCOPE)) == value, text
        template = garbled(
            chance, chance.choice([f"{{{text}}}", "x {{ o.k }} {xs.0}", "{TODAY() + a}", "{s ?? 'b'}"])
        )
        assert all(expressions.template_faults(template))
        for render in (expressions.render, expressions.render_url, expressions.render_header):
            with suppress(ExpressionError):
                check(render(template, SCOPE))


def test_conditions(chance):
    sound = [
        "xs.exists(x, x == a) ? o.?k.orValue(s) : size(s) * b",
        "addMonths(now(), a) > date('2027-01-01')",
    ]
    sound += [
        "s.substring(1, a).matches('a+') || int(s) % a in {1: 2}",
        "now() + duration('1h') - timestamp(s)",
    ]
    for _ in range(CASES):
        with suppress(ExpressionError):
            check(expressions.evaluate(garbled(chance, chance.choice(sound)), SCOPE))


def test_durations(chance):
    for _ in range(CASES):
        days, hours, minutes, seconds = (chance.randrange(10 ** chance.randint(1, 5)) for _ in range(4))
        text = f"P{days}DT{hours}H{minutes}M{seconds}.5S"
        assert expressions.moment_after(text, NOW) - NOW == timedelta(
            days, seconds + 0.5, 0, 0, minutes, hours
        )
        odd = chance.choice(
            [garbled(chance, chance.choice([text, "P1.5Y2M", "P3W", "500"])), chance.choice(ODD)]
        )
        with suppress(ExpressionError):
            assert expressions.moment_after(odd, NOW) >= NOW, odd


def test_filters(chance):
    sound = {
        "$or": [{"a": {"$between": [1, "{a}"]}}, {"$not": {"s": {"$contains": "{s}", "$null": False}}}],
        "b": {"$in": "{xs}", "$gte": "{30_days_ago}"},
    }
    triples = ["or", ["a", "between", [1, 2]], [["s", "is_null"], ["b", "not_in", [1]]]]
    for _ in range(CASES):
        with suppress(InvalidFilter, NodeFailure):
            written = chance.choice(
                [lambda: damaged(chance, sound), lambda: filter_object(damaged(chance, triples))]
            )()
            if not list(filter_faults(written)):
                filled = fill_filter(written, SCOPE)
                assert condition_of(filled) is not None and matches_everything(filled) in (True, False)


def test_flows(chance):
    files = [*ROOT.glob("examples/*/flows/*.yaml"), ROOT / "examples/invoice_approval/invoice_approval.yaml"]
    sound = [read_document(path).value for path in files]
    sound += [flows.definition(shape, "keyed", 1) for shape in flows.SHAPES]
    sound += [
        flow(
            node("start", "start", schedule="0 9 * * 1"),
            loop("each", "{xs}", attempt("safe", post("pay", "https://x.test"))),
        )
    ]
    for _ in range(CASES):
        try:
            stored = validate_flow(damaged(chance, chance.choice(sound))).as_json()
        except InvalidFlowError as error:
            assert error.faults and all(fault.message for fault in error.faults)
        else:
            assert load_flow(encode(stored)).as_json() == stored
