"""The spellings of a filter that `/data` takes, each turned into a filter object."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime

from pausegate.errors import InvalidFilter
from pausegate.interpreter import values
from pausegate.interpreter.date_placeholders import date_named
from pausegate.interpreter.expressions import ExpressionError
from pausegate.interpreter.filters import CURRENT_USER
from pausegate.interpreter.schema import suggest
from pausegate.interpreter.values import Json, JsonObject

_TRIPLE_OPERATORS = {
    **dict.fromkeys(("=", "=="), "$eq"),
    **dict.fromkeys(("!=", "<>"), "$ne"),
    ">": "$gt",
    ">=": "$gte",
    "<": "$lt",
    "<=": "$lte",
    "between": "$between",
    "in": "$in",
    **dict.fromkeys(("nin", "not_in"), "$nin"),
    "contains": "$contains",
    "icontains": "$icontains",
    **dict.fromkeys(("notcontains", "not_contains"), "$notContains"),
    **dict.fromkeys(("startswith", "starts_with"), "$startsWith"),
    **dict.fromkeys(("endswith", "ends_with"), "$endsWith"),
}
_NULL_TESTS = {"is_null": True, "is_not_null": False}
_PLACEHOLDER = re.compile(r"\{(\w+)\}")


def parse_filter(text: str) -> Json:
    try:
        return values.parse(text)
    except values.BadValueError as error:
        raise InvalidFilter(f"The filter is not valid: {error}") from None


def filter_object(written: Json) -> JsonObject:
    """Takes an object, a triple, a list of them that must all hold, or such a list led by "and" or "or"."""
    match written:
        case dict():
            return written
        case ["and" | "or" as word, *parts] if parts and not isinstance(parts[0], str):
            return {f"${word}": [filter_object(part) for part in parts]}
        case [str() as field, str() as test, *rest] if test in _NULL_TESTS and rest in ([], [None], [True]):
            return {field: {"$null": _NULL_TESTS[test]}}
        case [str() as field, str() as operator, operand]:
            if operator.lower() not in _TRIPLE_OPERATORS:
                advice = suggest(operator, _TRIPLE_OPERATORS)
                raise InvalidFilter(f"The filter has an unknown operator {operator!r:.80}; {advice}")
            return {field: {_TRIPLE_OPERATORS[operator.lower()]: operand}}
        case [*parts] if not any(isinstance(part, str) for part in parts):
            return {"$and": [filter_object(part) for part in parts]}
    raise InvalidFilter("A filter must be an object, or a list of [field, operator, value] triples")


def equalities(pairs: Iterable[tuple[str, str]]) -> JsonObject:
    """A URL has only text, so `20` finds the text and the number. A repeated key finds any of its values."""
    where: JsonObject = {}
    for field, text in pairs:
        if field.startswith("$"):
            raise InvalidFilter(f"The query key {field!r:.80} is not a field; operators go in `filter`")
        readings = where.setdefault(field, {"$in": []})["$in"]
        readings.append(text)
        with suppress(values.BadValueError):
            if not isinstance(value := values.parse(text), str | list | dict):
                readings.append(value)
    return where


def with_placeholders(value: Json, user_id: str, now: datetime) -> Json:
    """Text that is exactly a date placeholder or `{current_user_id}` is replaced. Other text stays."""
    if isinstance(value, dict):
        return {key: with_placeholders(item, user_id, now) for key, item in value.items()}
    if isinstance(value, list):
        return [with_placeholders(item, user_id, now) for item in value]
    if not isinstance(value, str) or not (found := _PLACEHOLDER.fullmatch(value)):
        return value
    try:
        return user_id if found[1] == CURRENT_USER else date_named(found[1], now) or value
    except ExpressionError as error:
        raise InvalidFilter(f"The filter is not valid: {value}: {error}") from None
