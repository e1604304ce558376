"""The filter language: what is well formed, and the tree of conditions that a filter stands for."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TypeAlias

from pausegate.interpreter.faults import Fault
from pausegate.interpreter.schema import MAX_NAME_LENGTH, suggest
from pausegate.interpreter.values import Json, JsonObject, Path, is_number

# These keep the compiled statement within SQLite's parser stack and both drivers' parameter counts.
MAX_NESTING = 8
MAX_CONDITIONS = 100
MAX_LISTED_VALUES = 10_000

UNKNOWN_OPERATOR = "unknown_operator"
COMBINATORS = ("$and", "$or", "$not")
TEXT_OPERATORS = ("$contains", "$icontains", "$startsWith", "$endsWith")


def _is_ordered(value: Json) -> bool:
    return is_number(value) or isinstance(value, str)


def _is_range(value: Json) -> bool:
    is_pair = isinstance(value, list) and len(value) == 2
    return is_pair and (all(map(is_number, value)) or all(isinstance(end, str) for end in value))


_OPERANDS: dict[str, tuple[str, Callable[[Json], bool]]] = {
    **dict.fromkeys(("$eq", "$ne"), ("a value", lambda value: True)),
    **dict.fromkeys(("$gt", "$gte", "$lt", "$lte"), ("a number or text", _is_ordered)),
    "$between": ("a list of two numbers or two texts", _is_range),
    **dict.fromkeys(("$in", "$nin"), ("a list", lambda value: isinstance(value, list))),
    **dict.fromkeys((*TEXT_OPERATORS, "$notContains"), ("text", lambda value: isinstance(value, str))),
    **dict.fromkeys(("$null", "$exists"), ("true or false", lambda value: isinstance(value, bool))),
}


@dataclass(frozen=True)
class Comparison:
    """Holds only for a field that is not null. `$exists` asks no more than that."""

    field: str
    operator: str
    operand: Json = None


@dataclass(frozen=True)
class AllOf:
    parts: tuple["Condition", ...]


@dataclass(frozen=True)
class AnyOf:
    parts: tuple["Condition", ...]


@dataclass(frozen=True)
class Not:
    part: "Condition"


Condition: TypeAlias = Comparison | AllOf | AnyOf | Not


def has_operators(value: Json) -> bool:
    return isinstance(value, dict) and any(key.startswith("$") for key in value)


def field_name_problem(name: str) -> str | None:
    if 0 < len(name) <= MAX_NAME_LENGTH and not name.startswith("$"):
        return None
    return f"a field's name has 1 to {MAX_NAME_LENGTH} characters and does not start with '$'"


def syntax_faults(where: Json, is_unfilled: Callable[[Json], bool] = lambda value: False) -> Iterator[Fault]:
    """Every fault of a filter. The parts that are still to be filled in get the benefit of the doubt."""
    inspection = _Inspection(is_unfilled)
    yield from inspection.of_filter(where, (), 0)
    if inspection.conditions > MAX_CONDITIONS:
        yield Fault((), f"a filter may have at most {MAX_CONDITIONS} conditions")
    if inspection.listed_values > MAX_LISTED_VALUES:
        yield Fault((), f"a filter may list at most {MAX_LISTED_VALUES:,} values")


@dataclass
class _Inspection:
    is_unfilled: Callable[[Json], bool]
    conditions: int = 0
    listed_values: int = 0

    def of_filter(self, where: Json, path: Path, nesting: int) -> Iterator[Fault]:
        if self.is_unfilled(where):
            return
        if not isinstance(where, dict):
            yield Fault(path, "a filter must be an object")
        elif nesting > MAX_NESTING:
            yield Fault(path, f"$and, $or and $not may be nested at most {MAX_NESTING} levels deep")
        else:
            self.conditions += not where
            for key, value in where.items():
                yield from self._of_entry(key, value, (*path, key), nesting)

    def _of_entry(self, key: str, value: Json, path: Path, nesting: int) -> Iterator[Fault]:
        if key == "$not":
            yield from self.of_filter(value, path, nesting + 1)
        elif key in COMBINATORS and isinstance(value, list):
            self.conditions += not value
            for index, part in enumerate(value):
                yield from self.of_filter(part, (*path, index), nesting + 1)
        elif key in COMBINATORS:
            if not self.is_unfilled(value):
                yield Fault(path, "must be a list of filters")
        elif key.startswith("$"):
            yield Fault(path, f"unknown operator; {suggest(key, COMBINATORS)}", UNKNOWN_OPERATOR)
        elif problem := field_name_problem(key):
            yield Fault(path, problem)
        elif value == {}:
            yield Fault(path, "needs a value or an operator")
        else:
            for operator, operand in _operations(value):
                yield from self._of_operation(operator, operand, (*path, operator))

    def _of_operation(self, operator: str, operand: Json, path: Path) -> Iterator[Fault]:
        self.conditions += 1
        if operator not in _OPERANDS:
            yield Fault(path, f"unknown operator; {suggest(operator, _OPERANDS)}", UNKNOWN_OPERATOR)
            return
        wanted, fits = _OPERANDS[operator]
        if operator in ("$in", "$nin") and isinstance(operand, list):
            self.listed_values += len(operand)
        parts = operand if operator == "$between" and isinstance(operand, list) else [operand]
        if not fits(operand) and not any(map(self.is_unfilled, parts)):
            yield Fault(path, f"must be {wanted}")


def _operations(value: Json) -> list[tuple[str, Json]]:
    return list(value.items()) if has_operators(value) else [("$eq", value)]


def condition_of(where: JsonObject) -> AllOf:
    """The meaning of a filter that has no faults, in few operators. Nested `$and`s are flattened."""
    parts: list[Condition] = []
    for key, value in where.items():
        if key == "$and":
            parts += (part for each in value for part in condition_of(each).parts)
        elif key == "$or":
            parts.append(AnyOf(tuple(map(condition_of, value))))
        elif key == "$not":
            parts.append(Not(condition_of(value)))
        else:
            parts += (_reduced(key, *operation) for operation in _operations(value))
    return AllOf(tuple(parts))


_OPPOSITES = {"$ne": "$eq", "$nin": "$in", "$notContains": "$contains", "$null": "$exists"}


def _reduced(field: str, operator: str, operand: Json) -> Condition:
    if operator in _OPPOSITES:
        return Not(_reduced(field, _OPPOSITES[operator], operand))
    exists = Comparison(field, "$exists")
    if operator == "$exists":
        return exists if operand else Not(exists)
    if operator not in ("$eq", "$in"):
        return Comparison(field, operator, operand)
    listed = [operand] if operator == "$eq" else operand
    values = [value for value in listed if value is not None]
    choices: list[Condition] = [Comparison(field, "$in", values)] if values else []
    if len(values) < len(listed):
        choices.append(Not(exists))
    return choices[0] if len(choices) == 1 else AnyOf(tuple(choices))


def comparisons_in(condition: Condition) -> Iterator[Comparison]:
    if isinstance(condition, Comparison):
        yield condition
    else:
        for part in (condition.part,) if isinstance(condition, Not) else condition.parts:
            yield from comparisons_in(part)
