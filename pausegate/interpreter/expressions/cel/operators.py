"""CEL's operators, with ObjectStack's mixing of ints, doubles and dates."""

import math
import operator
from collections.abc import Callable
from datetime import datetime, timedelta
from functools import partial
from typing import TypeAlias

from pausegate.interpreter.expressions.cel.kinds import (
    NUMBERS,
    Int,
    JoinedList,
    Maybe,
    Value,
    exact,
    int64,
    kind,
    mismatch,
    whole,
)
from pausegate.interpreter.expressions.dates import out_of_calendar, read_instant
from pausegate.interpreter.expressions.errors import ExpressionError, quoted
from pausegate.interpreter.expressions.limits import ITEMS_PER_STEP, Budget, check_depth
from pausegate.interpreter.expressions.numbers import remainder, within_range
from pausegate.interpreter.expressions.scope import MISSING
from pausegate.interpreter.values import LARGEST_EXACT_INTEGER

Operator: TypeAlias = Callable[[Budget, Value, Value], Value]

_WHOLE = (Int, int)
_TIMES = (datetime, timedelta)
_ORDERED = (str, bool, datetime, timedelta)


def equal(budget: Budget, left: Value, right: Value, depth: int = 0) -> bool:
    if type(left) is str and type(right) is str:
        if len(left) == len(right):
            budget.read_text(len(left))
        return left == right
    if type(left) in NUMBERS and type(right) in NUMBERS:
        return exact(left) == exact(right)
    if isinstance(left, list) and isinstance(right, list):
        return len(left) == len(right) and _all_equal(budget, left, right, depth)
    if isinstance(left, dict) and isinstance(right, dict):
        if len(left) != len(right):
            return False
        budget.spend(len(left))
        return _all_equal(budget, list(left.values()), [right.get(key, MISSING) for key in left], depth)
    if type(left) is Maybe and type(right) is Maybe:
        return _all_equal(budget, [left.value], [right.value], depth)
    left, right = _as_times(budget, left, right)
    return type(left) is type(right) and bool(left == right)


def _all_equal(budget: Budget, left: list[Value], right: list[Value], depth: int) -> bool:
    check_depth(depth)
    budget.spend(2 + len(left))
    return all(equal(budget, one, other, depth + 1) for one, other in zip(left, right, strict=True))


def _as_times(budget: Budget, left: Value, right: Value) -> tuple[Value, Value]:
    """JSON has no dates, so ISO text counts as one opposite a timestamp or a duration."""
    if type(left) is str and type(right) in _TIMES:
        budget.spend(2)
        return read_instant(left) or left, right
    if type(right) is str and type(left) in _TIMES:
        budget.spend(2)
        return left, read_instant(right) or right
    return left, right


def _order(
    sign: str, test: Callable[[Value, Value], bool], budget: Budget, left: Value, right: Value
) -> bool:
    if type(left) in NUMBERS and type(right) in NUMBERS:
        return test(exact(left), exact(right))
    left, right = _as_times(budget, left, right)
    if type(left) is not type(right) or type(left) not in _ORDERED:
        raise mismatch(sign, left, right)
    if type(left) is str:
        budget.read_text(min(len(left), len(right)))
    return test(left, right)


def is_in(budget: Budget, item: Value, container: Value) -> bool:
    if isinstance(container, dict):
        return look_up(container, item) is not MISSING
    if not isinstance(container, list):
        raise mismatch("in", item, container)
    # Among JSON values Python's own search agrees with `equal`, except that it takes true for 1.
    searchable = (type(item) is str and len(item) < 256) or (type(item) in _WHOLE and item not in (0, 1))
    if searchable and type(container) is list:
        budget.spend(len(container) // ITEMS_PER_STEP)
        return item in container
    budget.spend(len(container))
    return any(equal(budget, item, each) for each in container)


def look_up(container: Value, key: Value) -> Value:
    """A map's value or a list's item, or MISSING."""
    if isinstance(container, dict):
        if type(key) is str:
            return container.get(key, MISSING)
        return container.get(exact(key), MISSING) if type(key) in NUMBERS else MISSING
    if isinstance(container, list) and type(key) is not str:
        index = whole(key, "a list index")
        return container[index] if 0 <= index < len(container) else MISSING
    raise ExpressionError(f"cannot read {_key_name(key)} of {kind(container)}")


def probe(container: Value, key: Value) -> Value:
    """Like `look_up`, but there is simply nothing below a null or an empty optional."""
    if type(container) is Maybe:
        container = container.value
    return MISSING if container is None or container is MISSING else look_up(container, key)


def member(container: Value, key: Value) -> Value:
    if type(container) is Maybe:
        return Maybe(probe(container, key))
    value = look_up(container, key)
    if value is not MISSING:
        return value
    if isinstance(container, list):
        raise ExpressionError(f"index {key} is outside a list of {len(container)}")
    raise ExpressionError(f"no such key {_key_name(key)}")


def _key_name(key: Value) -> str:
    if type(key) is str:
        return quoted(key)
    return str(key) if type(key) in NUMBERS else kind(key)


def _double(number: Value) -> float:
    try:
        double = float(number)
    except OverflowError:
        double = math.inf
    if abs(double) > LARGEST_EXACT_INTEGER and exact(double) != exact(number):
        raise ExpressionError(f"{number} would lose digits as a double; a template calculates exactly")
    return double


def _calculate(operation: Callable[[Value, Value], Value], left: Value, right: Value) -> Value:
    if type(left) is Int and type(right) is Int:
        return int64(operation(left, right))
    # Up to 2**53 this is what doubles give. Beyond it, they would silently change an id.
    if type(left) in _WHOLE and type(right) in _WHOLE:
        return within_range(operation(left, right))
    return _finite(operation(_double(left), _double(right)))


def _finite(number: float) -> float:
    if not math.isfinite(number):
        raise ExpressionError("the number is too large for a double")
    return number


def _add(budget: Budget, left: Value, right: Value) -> Value:
    if type(left) in NUMBERS and type(right) in NUMBERS:
        return _calculate(operator.add, left, right)
    if type(left) is str and type(right) is str:
        budget.write_text(len(left) + len(right))
        return left + right
    if isinstance(left, list) and isinstance(right, list):
        budget.spend(1 + (len(left) + len(right)) // ITEMS_PER_STEP)
        return JoinedList(left, right) if left and right else left or right
    return _move_time("+", operator.add, budget, left, right)


def _subtract(budget: Budget, left: Value, right: Value) -> Value:
    if type(left) in NUMBERS and type(right) in NUMBERS:
        return _calculate(operator.sub, left, right)
    return _move_time("-", operator.sub, budget, left, right)


def _move_time(
    sign: str, operation: Callable[[Value, Value], Value], budget: Budget, left: Value, right: Value
) -> Value:
    times = _as_times(budget, left, right)
    if not all(type(time) in _TIMES for time in times):
        raise mismatch(sign, left, right)
    try:
        return operation(*times)
    except TypeError:
        raise mismatch(sign, left, right) from None
    except OverflowError:
        raise out_of_calendar() from None


def _multiply(budget: Budget, left: Value, right: Value) -> Value:
    if type(left) not in NUMBERS or type(right) not in NUMBERS:
        raise mismatch("*", left, right)
    return _calculate(operator.mul, left, right)


def _divide(budget: Budget, left: Value, right: Value) -> Value:
    _check_division("/", left, right)
    if type(left) is Int and type(right) is Int:
        return int64((left - remainder(left, right)) // right)
    if type(left) in _WHOLE and type(right) in _WHOLE and left % right == 0:
        return left // right
    return _finite(_double(left) / _double(right))


def _modulo(budget: Budget, left: Value, right: Value) -> Value:
    _check_division("%", left, right)
    return _calculate(remainder, left, right)


def _check_division(sign: str, left: Value, right: Value) -> None:
    if type(left) not in NUMBERS or type(right) not in NUMBERS:
        raise mismatch(sign, left, right)
    # Doubles would give infinity, which JSON cannot hold and which passes every `>` test.
    if not right or (type(right) not in _WHOLE and not float(right)):
        raise ExpressionError("division by zero")


def negate(number: Value) -> Value:
    if type(number) is Int:
        return int64(-number)
    if type(number) not in NUMBERS:
        raise mismatch("-", number)
    # A Decimal's own minus rounds to the precision of the thread's context.
    return -number if isinstance(number, int | float) else number.copy_negate()


def truth(value: Value, operation: str) -> bool:
    if type(value) is not bool:
        raise ExpressionError(f"{operation} needs true or false, not {kind(value)}")
    return value


# These read a variable's numeric text as a number when the other side is one.
NUMERIC_OPERATORS: dict[str, Operator] = {
    "_+_": _add,
    "_-_": _subtract,
    "_*_": _multiply,
    "_/_": _divide,
    "_%_": _modulo,
    "_<_": partial(_order, "<", operator.lt),
    "_<=_": partial(_order, "<=", operator.le),
    "_>_": partial(_order, ">", operator.gt),
    "_>=_": partial(_order, ">=", operator.ge),
}
OTHER_OPERATORS: dict[str, Operator] = {
    "_==_": equal,
    "_!=_": lambda budget, left, right: not equal(budget, left, right),
    "@in": is_in,
}
