"""CEL's values, laid over JSON so that a variable is read without being converted.

A plain `int` or `Decimal` is a CEL double that still has all its digits, and a `float` is the outcome of
arithmetic. A plain list or dict came from a variable and holds only JSON; the subclasses here may hold more.
"""

from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Any, TypeAlias

from pausegate.interpreter.expressions.errors import ExpressionError
from pausegate.interpreter.expressions.scope import MISSING

Value: TypeAlias = Any


class Int(int):
    """CEL's `int`: a whole literal or a count. Two of them divide without a fraction."""

    __slots__ = ()


class BuiltList(list[Value]):
    __slots__ = ()


class JoinedList(list[Value]):
    """`left + right`. It keeps its parts, so that a long list that grows is not examined again."""

    __slots__ = ("parts",)

    def __init__(self, left: list[Value], right: list[Value]) -> None:
        super().__init__(left)
        self.extend(right)
        self.parts: list[list[Value]] = [*_parts(left), *_parts(right)]


def _parts(items: list[Value]) -> list[list[Value]]:
    return items.parts if type(items) is JoinedList else [items]


class BuiltMap(dict[Value, Value]):
    __slots__ = ()


@dataclass(frozen=True, slots=True)
class Maybe:
    """CEL's optional."""

    value: Value = MISSING


@dataclass(frozen=True, slots=True)
class TypeName:
    name: str


NUMBERS = frozenset({Int, int, Decimal, float})
KINDS: dict[type, str] = {
    type(None): "null",
    bool: "bool",
    Int: "int",
    int: "double",
    Decimal: "double",
    float: "double",
    str: "string",
    list: "list",
    BuiltList: "list",
    JoinedList: "list",
    dict: "map",
    BuiltMap: "map",
    datetime: "timestamp",
    timedelta: "duration",
    Maybe: "optional",
    TypeName: "type",
}


def kind(value: Value) -> str:
    return KINDS.get(type(value), type(value).__name__)


def mismatch(operation: str, *operands: Value) -> ExpressionError:
    return ExpressionError(f"{operation} does not apply to {' and '.join(map(kind, operands))}")


def int64(number: int) -> Int:
    if not -(2**63) <= number < 2**63:
        raise ExpressionError("the whole number does not fit in 64 bits")
    return Int(number)


def exact(number: Value) -> int | Decimal:
    """A float counts as the digits it prints as, so that `19.98 + 0.01` can equal a stored 19.99."""
    return Decimal(repr(number)) if type(number) is float else number


def whole(number: Value, purpose: str) -> int:
    if type(number) not in NUMBERS or number != int(number):
        found = number if type(number) in NUMBERS else kind(number)
        raise ExpressionError(f"{purpose} must be a whole number, not {found}")
    return int(number)
