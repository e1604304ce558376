"""Every function and method that CEL can call, and the general-purpose ones themselves."""

import math
from collections.abc import Callable
from datetime import datetime
from decimal import Decimal
from functools import partial
from typing import TypeAlias

from pausegate.interpreter.expressions.cel import text_functions, time_functions
from pausegate.interpreter.expressions.cel.frame import Frame
from pausegate.interpreter.expressions.cel.kinds import (
    NUMBERS,
    Int,
    Maybe,
    TypeName,
    Value,
    exact,
    int64,
    kind,
    mismatch,
)
from pausegate.interpreter.expressions.cel.operators import negate
from pausegate.interpreter.expressions.cel.results import to_text
from pausegate.interpreter.expressions.errors import ExpressionError, quoted
from pausegate.interpreter.expressions.numbers import read_number, round_half_up
from pausegate.interpreter.expressions.scope import MISSING

# Each takes the frame, then its arguments; a method's receiver is the first of them.
Function: TypeAlias = Callable[..., Value]

_BOOLEANS = dict.fromkeys(("1", "t", "true", "True", "TRUE"), True) | dict.fromkeys(
    ("0", "f", "false", "False", "FALSE"), False
)


def _number(name: str, value: Value) -> int | Decimal:
    if type(value) in NUMBERS:
        return exact(value)
    if type(value) is not str:
        raise mismatch(f"{name}()", value)
    number = read_number(value)
    if number is None:
        raise ExpressionError(f"{name}() needs a number, not {quoted(value)}")
    return number


def _rounded(name: str, rounding: Callable[[int | Decimal], int], frame: Frame, value: Value) -> Int:
    return int64(0 if value is None else rounding(_number(name, value)))


def _abs(frame: Frame, value: Value) -> Value:
    number = _double(frame, 0 if value is None else _number("abs", value))
    return negate(number) if number < 0 else number


def _extreme(name: str, pick: Callable[..., Value], frame: Frame, left: Value, right: Value) -> Value:
    if type(left) is datetime or type(right) is datetime:
        return pick(left, right, key=partial(time_functions.instant, frame))
    return pick(left, right, key=partial(_number, name))


def _int(frame: Frame, value: Value) -> Int:
    if type(value) is datetime:
        return Int(math.floor(value.timestamp()))
    number = _number("int", value)
    if type(value) is str and number != int(number):
        raise ExpressionError(f"int() needs a whole number, not {quoted(value)}")
    return int64(int(number))


def _double(frame: Frame, value: Value) -> Value:
    number = _number("double", value)
    return int(number) if type(number) is Int else number


def _bool(frame: Frame, value: Value) -> bool:
    if type(value) is bool:
        return value
    if type(value) is not str or value not in _BOOLEANS:
        raise ExpressionError("bool() needs true or false, or one of them as text")
    return _BOOLEANS[value]


def _string(frame: Frame, value: Value) -> str:
    if kind(value) in ("null", "list", "map", "optional"):
        raise mismatch("string()", value)
    return to_text(value, frame.budget)


def _size(frame: Frame, value: Value) -> Int:
    if not isinstance(value, str | list | dict):
        raise mismatch("size()", value)
    return Int(len(value))


def _is_empty(kinds: tuple[type, ...], frame: Frame, value: Value) -> bool:
    return value is None or (isinstance(value, kinds) and not value)


def _has_value(frame: Frame, optional: Value) -> bool:
    if type(optional) is not Maybe:
        raise ExpressionError(f"expected an optional such as a.?b, not {kind(optional)}")
    return optional.value is not MISSING


def _value(frame: Frame, optional: Value) -> Value:
    if not _has_value(frame, optional):
        raise ExpressionError("the optional has no value")
    return optional.value


FUNCTIONS: dict[str, Function] = {
    **text_functions.FUNCTIONS,
    **time_functions.FUNCTIONS,
    "round": partial(_rounded, "round", round_half_up),
    "floor": partial(_rounded, "floor", math.floor),
    "ceil": partial(_rounded, "ceil", math.ceil),
    "abs": _abs,
    "min": partial(_extreme, "min", min),
    "max": partial(_extreme, "max", max),
    "int": _int,
    "double": _double,
    "bool": _bool,
    "string": _string,
    "dyn": lambda frame, value: value,
    "type": lambda frame, value: TypeName("null_type" if value is None else kind(value)),
    "size": _size,
    "len": lambda frame, value: Int(0) if value is None else _size(frame, value),
    "isBlank": partial(_is_empty, (str, list)),
    "isEmpty": partial(_is_empty, (str, list, dict)),
    "coalesce": lambda frame, value, fallback: fallback if value is None else value,
    "optional.of": lambda frame, value: Maybe(value),
    "optional.none": lambda frame: Maybe(),
}
METHODS: dict[str, Function] = {
    **text_functions.METHODS,
    **time_functions.METHODS,
    "size": _size,
    "hasValue": _has_value,
    "value": _value,
    "or": lambda frame, optional, other: optional if _has_value(frame, optional) else other,
    "orValue": lambda frame, optional, other: optional.value if _has_value(frame, optional) else other,
}
