"""From CEL's values back to JSON, within the limits on size and depth."""

from datetime import datetime, timedelta
from fractions import Fraction

from pausegate.interpreter.expressions.cel.kinds import (
    BuiltList,
    BuiltMap,
    Int,
    JoinedList,
    Maybe,
    TypeName,
    Value,
    exact,
)
from pausegate.interpreter.expressions.errors import ExpressionError
from pausegate.interpreter.expressions.limits import Budget, check_depth
from pausegate.interpreter.expressions.numbers import from_fraction, tidy
from pausegate.interpreter.expressions.scope import MISSING
from pausegate.interpreter.expressions.sizes import Extent, measure, remember
from pausegate.interpreter.expressions.text import text_of
from pausegate.interpreter.values import Json, timestamp


def to_json(value: Value, budget: Budget) -> Json:
    """A value that comes straight from a variable is passed on unexamined."""
    value = _unwrapped(value)
    if type(value) in (BuiltList, BuiltMap, JoinedList):
        return _export(value, budget, 0)[0]
    return value


def to_text(value: Value, budget: Budget) -> str:
    if type(value) is not str:
        budget.spend(4)
    return text_of(to_json(value, budget), budget)


def _unwrapped(value: Value) -> Value:
    while type(value) is Maybe:
        value = None if value.value is MISSING else value.value
    if type(value) is Int:
        return int(value)
    if type(value) is float:
        return tidy(exact(value))  # type: ignore[arg-type]
    if type(value) is datetime:
        return timestamp(value)
    if type(value) is timedelta:
        return f"{from_fraction(Fraction(value // timedelta.resolution, 1_000_000))}s"
    return value.name if type(value) is TypeName else value


def _export(value: Value, budget: Budget, above: int) -> tuple[Json, int]:
    """The JSON and its depth. Its size is added to the budget as it grows, which stops a huge one early."""
    budget.spend(3)
    check_depth(above)
    value = _unwrapped(value)
    if type(value) is JoinedList:
        return _export_joined(value, budget, above)
    if type(value) not in (BuiltList, BuiltMap):
        size, depth = measure(value)
        budget.add_to_result(size, above + depth)
        return value, depth
    # Brackets and commas.
    budget.add_to_result(max(2, len(value) + 1), above + 1)
    items = [
        _export(item, budget, above + 1) for item in (value if type(value) is BuiltList else value.values())
    ]
    plain = [item for item, _ in items]
    depth = 1 + max((depth for _, depth in items), default=0)
    if type(value) is BuiltList:
        return plain, depth
    keys = [to_text(key, budget) for key in value]
    if len(set(keys)) < len(keys):
        raise ExpressionError("two keys of the map read the same as text")
    budget.add_to_result(sum(measure(key).size + 1 for key in keys), above + 1)
    return dict(zip(keys, plain, strict=True)), depth


def _export_joined(value: JoinedList, budget: Budget, above: int) -> tuple[Json, int]:
    before = budget.result_bytes
    joined, depth = [], 0
    for part in value.parts:
        items, part_depth = _export(part, budget, above)
        joined += items
        depth = max(depth, part_depth)
    # No part is empty, so wherever two meet, `][` becomes a comma.
    budget.add_to_result(1 - len(value.parts), above)
    remember(joined, Extent(budget.result_bytes - before, depth))
    return joined, depth
