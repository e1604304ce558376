"""What a placeholder's operators and functions do: JavaScript's meaning, or an error where that misleads.

Arithmetic is on fractions, so `1 / 3 * 3` is 1 and nothing is rounded before the end.
"""

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from functools import partial
from typing import Any, TypeAlias

from pausegate.interpreter.expressions.cel.operators import equal
from pausegate.interpreter.expressions.dates import add_days, read_instant, to_the_millisecond
from pausegate.interpreter.expressions.errors import ExpressionError, quoted
from pausegate.interpreter.expressions.limits import Budget
from pausegate.interpreter.expressions.numbers import (
    from_fraction,
    out_of_range,
    read_number,
    remainder,
    round_half_up,
    within_range,
)
from pausegate.interpreter.expressions.scope import Scope
from pausegate.interpreter.expressions.text import text_of
from pausegate.interpreter.values import MAX_DIGITS, Json, timestamp

Value: TypeAlias = Any
Exact: TypeAlias = int | Fraction

_NUMBERS = (int, Decimal, Fraction)
_MAX_BITS = 8 * MAX_DIGITS


@dataclass(frozen=True, slots=True)
class Absent:
    """A path that led nowhere. It is false and equals null, but is never taken for 0."""

    path: str

    def __bool__(self) -> bool:
        return False


def is_nothing(value: Value) -> bool:
    return value is None or type(value) is Absent


def is_true(value: Value) -> bool:
    return isinstance(value, list | dict) or bool(value)


def to_json(value: Value) -> Json:
    return from_fraction(value) if type(value) is Fraction else value


def _refused(value: Value, wanted: str) -> ExpressionError:
    if type(value) is Absent:
        return ExpressionError(f"{value.path} has no value")
    kinds = {type(None): "null", bool: "a boolean", list: "a list", dict: "an object"}
    found = quoted(value) if type(value) is str else kinds.get(type(value)) or to_json(value)
    return ExpressionError(f"expected {wanted}, not {found}")


def _number(value: Value) -> Exact:
    """Numeric text counts as a number."""
    number = read_number(value) if type(value) is str else value
    if isinstance(number, Decimal):
        return Fraction(number)
    if type(number) is int or type(number) is Fraction:
        return number
    raise _refused(value, "a number")


def _operand(value: Value) -> Exact:
    return 0 if value is None else _number(value)


def _calculate(
    operation: Callable[[Exact, Exact], Exact], budget: Budget, left: Value, right: Value
) -> Exact:
    try:
        result = operation(_operand(left), _operand(right))
    except ZeroDivisionError:
        raise ExpressionError("division by zero") from None
    bits = max(result.numerator.bit_length(), result.denominator.bit_length())
    if bits > _MAX_BITS:
        raise out_of_range()
    budget.spend(5 + bits // 32)
    return within_range(result.numerator) if result.denominator == 1 else result


def _add(budget: Budget, left: Value, right: Value) -> Value:
    if type(left) is not str and type(right) is not str:
        return _calculate(operator.add, budget, left, right)
    for one, other in (left, right), (right, left):
        if type(one) is Absent:
            raise _refused(one, "text")
        if (
            type(one) is str
            and type(other) in _NUMBERS
            and (read_number(one) is not None or read_instant(one))
        ):
            raise ExpressionError(
                f"+ would join the text {quoted(one)} to a number: "
                "write a * 1 + b to add, or {a}{b} to join"
            )
    start, end = text_of(to_json(left), budget), text_of(to_json(right), budget)
    budget.write_text(len(start) + len(end))
    return start + end


def _order(test: Callable[[Value, Value], bool], budget: Budget, left: Value, right: Value) -> bool:
    if type(left) is not str or type(right) is not str:
        return test(_operand(left), _operand(right))
    budget.read_text(min(len(left), len(right)))
    return test(left, right)


def _identical(budget: Budget, left: Value, right: Value) -> bool:
    if is_nothing(left) or is_nothing(right):
        return is_nothing(left) and is_nothing(right)
    if type(left) in _NUMBERS and type(right) in _NUMBERS:
        return _number(left) == _number(right)
    return equal(budget, left, right)


def _alike(budget: Budget, left: Value, right: Value) -> bool:
    for one, other in (left, right), (right, left):
        if type(one) in _NUMBERS and type(other) in (str, bool):
            number = read_number(other) if type(other) is str else int(other)
            return _identical(budget, one, number)
    return _identical(budget, left, right)


def _argument(value: Value) -> Exact:
    if type(value) is str:
        raise _refused(value, "a number")
    return _number(value)


def moved_date(function: str, scope: Scope, days: Value, sign: int) -> str:
    count = _number(days)
    if count.denominator != 1:
        raise _refused(days, "a whole number of days")
    moment = add_days(to_the_millisecond(scope.now), sign * int(count))
    return timestamp(moment) if function == "NOW" else moment.date().isoformat()


OPERATORS: dict[str, Callable[[Budget, Value, Value], Value]] = {
    "+": _add,
    "-": partial(_calculate, operator.sub),
    "*": partial(_calculate, operator.mul),
    "/": partial(_calculate, Fraction),
    "%": partial(_calculate, remainder),
    "<": partial(_order, operator.lt),
    "<=": partial(_order, operator.le),
    ">": partial(_order, operator.gt),
    ">=": partial(_order, operator.ge),
    "==": _alike,
    "!=": lambda budget, left, right: not _alike(budget, left, right),
    "===": _identical,
    "!==": lambda budget, left, right: not _identical(budget, left, right),
}
PREFIXES: dict[str, Callable[[Value], Value]] = {
    "!": lambda value: not is_true(value),
    "-": lambda value: -_operand(value),
    "+": _operand,
}
# Whether the left side is the answer, so that the right side is not evaluated.
SHORT_CIRCUITS: dict[str, Callable[[Value], bool]] = {
    "&&": lambda value: not is_true(value),
    "||": is_true,
    "??": lambda value: not is_nothing(value),
}
FUNCTIONS: dict[str, tuple[int, Callable[..., Value]]] = {
    "round": (1, lambda value: round_half_up(_argument(value))),
    "floor": (1, lambda value: math.floor(_argument(value))),
    "ceil": (1, lambda value: math.ceil(_argument(value))),
    "abs": (1, lambda value: abs(_argument(value))),
    "min": (2, lambda left, right: min(_argument(left), _argument(right))),
    "max": (2, lambda left, right: max(_argument(left), _argument(right))),
}
