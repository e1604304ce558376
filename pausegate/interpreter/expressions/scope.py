"""What an expression can see, and how flat names such as `call.status` nest."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Final

from pausegate.interpreter.expressions.limits import ITEMS_PER_STEP, Budget, check_depth
from pausegate.interpreter.values import Json, JsonObject

MISSING: Final[Json] = object()


@dataclass(frozen=True, slots=True)
class Scope:
    """`variables` is read afresh on every call. The values in it must never change in place."""

    variables: Mapping[str, Json]
    now: datetime
    user: Mapping[str, Json] | None = None


def field(value: Json, name: str) -> Json:
    return value.get(name, MISSING) if isinstance(value, dict) else MISSING


def current_user(scope: Scope) -> JsonObject | None:
    return None if scope.user is None else dict(scope.user)


def descend(value: Json, names: Sequence[str], child: Callable[[Json, str], Json] = field) -> Json:
    for name in names:
        value = child(value, name)
    return value


def find(
    scope: Scope, names: Sequence[str], budget: Budget, child: Callable[[Json, str], Json] = field
) -> Json:
    """The value at a path, or MISSING. The longest flat name wins, so no input can hide a node's output."""
    variables = scope.variables
    value = MISSING
    for length in range(len(names), 0, -1):
        flat_name = ".".join(names[:length])
        if flat_name in variables:
            value = descend(variables[flat_name], names[length:], child)
            break
    if value is not MISSING and not isinstance(value, dict):
        return value
    budget.spend(len(variables) * 2 // ITEMS_PER_STEP)
    prefix = ".".join([*names, ""])
    below = {name[len(prefix) :]: variables[name] for name in variables if name.startswith(prefix)}
    return _nest(value, below, budget, len(names)) if below else value


def _nest(own: Json, below: JsonObject, budget: Budget, depth: int) -> Json:
    """A variable that shares a node's name keeps its own shape: outputs replace its fields but add none."""
    if not below or not (own is MISSING or isinstance(own, dict)):
        return own
    check_depth(depth)
    groups: dict[str, JsonObject] = {}
    for name in sorted(below):
        head, dot, rest = name.partition(".")
        group = groups.setdefault(head, {})
        if dot:
            group[rest] = below[name]
    nested = {} if own is MISSING else dict(own)
    budget.spend(2 * len(below) + len(nested) // ITEMS_PER_STEP)
    for head, group in groups.items():
        if own is MISSING or head in own:
            nested[head] = _nest(below.get(head, field(own, head)), group, budget, depth + 1)
    return nested
