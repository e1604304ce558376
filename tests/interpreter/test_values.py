import hashlib
from datetime import datetime
from decimal import Decimal

import pytest

from pausegate.interpreter.values import (
    MAX_DEPTH,
    MAX_DIGITS,
    BadValueError,
    content_hash,
    encode,
    parse,
    timestamp,
)
from tests.rig.flows import flow, wait
from tests.rig.simulation import Simulation


@pytest.mark.parametrize("text", ["19.99", "1.50", "9007199254740993", "1" + "0" * 40, "0." + "3" * 40])
def test_a_number_comes_out_of_a_paused_run_as_it_went_in(text):
    run = Simulation(flow(wait(), inputs=["n"], outputs=["n"]), {"n": parse(text)})

    assert encode(run.resume("hold").ending.output["n"]).decode() == text


@pytest.mark.parametrize("value", [None, 0, False, ""])
def test_an_empty_parameter_still_replaces_the_default(value):
    run = Simulation(flow(inputs=["x"], outputs=["x"], defaults={"x": "default"}), {"x": value})

    assert run.ending.output["x"] == value


def test_a_parameter_sets_only_a_declared_input():
    run = Simulation(flow(defaults={"limit": 1000}), {"limit": 1, "stray": 1})

    assert run.state["variables"]["limit"] == 1000
    assert "stray" not in run.state["variables"]


def test_a_hash_is_the_sha256_of_the_canonical_json():
    value = parse('{"b": [1.50, 1e2, true, null], "a": "é"}')

    assert content_hash(value) == hashlib.sha256('{"a":"é","b":[1.5,100,true,null]}'.encode()).hexdigest()


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("5", "5.00"),
        ("0", "-0.0"),
        ("1" + "0" * 30, "1e30"),
        ("9007199254740993", "9007199254740993.00"),
        ('{"a": 1, "b": 2}', '{"b": 2, "a": 1}'),
    ],
)
def test_two_spellings_of_one_value_share_a_hash(one, other):
    assert content_hash(parse(one)) == content_hash(parse(other))


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("9007199254740992", "9007199254740993"),
        ("0.1", "0.10000000000000000001"),
        ("1e30", "1e31"),
        ("1e-399", "0"),
        ("1" * 40, "1" * 39 + "2"),
        ("1", "true"),
        ("1", '"1"'),
        ("[1, 2]", "[2, 1]"),
        ("{}", '{"a": null}'),
        ("9007199254740993", '{"$decimal": "9007199254740993"}'),
        ('{"$decimal": "1"}', '{"$$decimal": "1"}'),
    ],
)
def test_different_values_have_different_hashes(one, other):
    assert content_hash(parse(one)) != content_hash(parse(other))


@pytest.mark.parametrize(
    "text",
    [
        "{",
        "NaN",
        b'"\xff"',
        r'"\ud800"',
        r'"\u0000"',
        r'{"\u0000": 1}',
        f"1e{MAX_DIGITS + 1}",
        "1e" + "9" * 30,
        pytest.param("9" * (MAX_DIGITS + 1), id="long number"),
        pytest.param("[" * (MAX_DEPTH + 1) + "]" * (MAX_DEPTH + 1), id="too deep"),
        pytest.param("[" * 100_000, id="deeper than the stack"),
    ],
)
def test_json_that_cannot_be_stored_whole_is_refused(text):
    with pytest.raises(BadValueError):
        parse(text)


def test_a_refused_value_is_named_by_its_path():
    with pytest.raises(BadValueError) as refusal:
        parse(r'{"lines": [{"note": "\u0000"}]}')

    assert refusal.value.path == ("lines", 0, "note")


def test_a_fraction_is_never_read_as_a_float():
    assert sum(parse("[0.1, 0.2]")) == Decimal("0.3")


def test_an_instant_is_written_in_utc_with_milliseconds():
    assert timestamp(datetime.fromisoformat("2027-01-01T00:30:00.123456+01:00")) == "2026-12-31T23:30:00.123Z"
