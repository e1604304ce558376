"""A node's filter. Its author writes the operators; variables supply only values."""

import re
from collections import ChainMap
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Annotated

from pydantic import AfterValidator, ValidationInfo

from pausegate.interpreter.date_placeholders import date_named
from pausegate.interpreter.expressions import (
    ExpressionError,
    Scope,
    is_constant,
    is_envelope,
    render,
    template_faults,
)
from pausegate.interpreter.expressions.scope import MISSING
from pausegate.interpreter.expressions.templates.pieces import placeholders_in
from pausegate.interpreter.failures import GuardFailure, NodeFailure
from pausegate.interpreter.faults import Fault
from pausegate.interpreter.filter_syntax import (
    COMBINATORS,
    TEXT_OPERATORS,
    UNKNOWN_OPERATOR,
    AllOf,
    Comparison,
    Condition,
    Not,
    condition_of,
    has_operators,
    syntax_faults,
)
from pausegate.interpreter.schema import AUTHORING, reject
from pausegate.interpreter.values import Json, JsonObject, Path, dotted

CURRENT_USER = "current_user_id"
MAX_READ = 50_000


def _checked_filter(template: Json, info: ValidationInfo) -> Json:
    if info.context is AUTHORING and (faults := list(filter_faults(template))):
        reject(faults)
    return template


Filter = Annotated[Json, AfterValidator(_checked_filter)]


def filter_faults(template: Json) -> Iterator[Fault]:
    """What is wrong whatever the variables hold. As in ObjectStack, an unknown operator waits for the run."""
    yield from (Fault(*fault) for fault in template_faults(template))
    yield from (fault for fault in syntax_faults(template, _is_expression) if fault.code != UNKNOWN_OPERATOR)
    for path, _ in _parts(template):
        if path and not is_constant(path[-1]):
            yield Fault(path, "a placeholder can stand for a value, but not for a field or an operator")


def fill_filter(template: Json, scope: Scope) -> JsonObject:
    """A well-formed filter. An unknown operator is a `NodeFailure`, and any other fault a `GuardFailure`."""
    expressions = [(path, part) for path, part in _parts(template) if _is_expression(part)]
    try:
        texts = (part for _, part in expressions if isinstance(part, str))
        filled: JsonObject = render(template, _with_placeholders(scope, texts), strict=True)
    except ExpressionError as error:
        raise GuardFailure(f"filter: {error}") from None
    faults = [fault for path, _ in expressions for fault in _widenings(filled, path)]
    if faults := faults or list(syntax_faults(filled)):
        failure = NodeFailure if all(fault.code == UNKNOWN_OPERATOR for fault in faults) else GuardFailure
        raise failure("; ".join(f"{dotted(('filter', *each.path))}: {each.message}" for each in faults[:10]))
    return filled


def matches_everything(where: JsonObject) -> bool:
    """Whether a well-formed filter narrows nothing down. A search for blank text counts as such."""
    return _foregone(condition_of(where)) is True


def only_id(where: JsonObject) -> str | None:
    """The id, if a well-formed filter can match no other record. Its other conditions still apply."""
    for part in condition_of(where).parts:
        match part:
            case Comparison("id", "$in", [str() as record_id]):
                return record_id
    return None


def _is_expression(value: Json) -> bool:
    return is_envelope(value) or (isinstance(value, str) and not is_constant(value))


def _parts(template: Json, path: Path = ()) -> Iterator[tuple[Path, Json]]:
    yield path, template
    if isinstance(template, dict | list) and not is_envelope(template):
        for key, item in template.items() if isinstance(template, dict) else enumerate(template):
            yield from _parts(item, (*path, key))


def _with_placeholders(scope: Scope, texts: Iterable[str]) -> Scope:
    """A variable hides a date of the same name, but none can pose as the run's user."""
    names = (n for text in texts for found in placeholders_in(text) for n in re.findall(r"\w+", found[0]))
    added: JsonObject = {CURRENT_USER: scope.user["id"] if scope.user else MISSING}
    for name in names:
        if name not in scope.variables and (date := date_named(name, scope.now)):
            added[name] = date
    return replace(scope, variables=ChainMap(added, scope.variables))  # type: ignore[arg-type]


def _widenings(filled: Json, path: Path) -> Iterator[Fault]:
    """The ways in which what was filled in at `path` would be more than a value."""
    for key in path:
        filled = filled[key]
    if _holds_operators(filled):
        yield Fault(path, "a variable supplied an operator, and may supply only values")
    elif all(isinstance(key, int) or key in COMBINATORS for key in path):
        filters = filled if isinstance(filled, list) else [filled]
        if not filters or {} in filters:
            yield Fault(path, "a variable supplied an empty filter")


def _holds_operators(value: Json) -> bool:
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return has_operators(value) or any(map(_holds_operators, items))


def _foregone(condition: Condition) -> bool | None:
    """The answer, if it does not depend on the record."""
    if isinstance(condition, Comparison):
        return True if condition.operator in TEXT_OPERATORS and not condition.operand else None
    if isinstance(condition, Not):
        answer = _foregone(condition.part)
        return None if answer is None else not answer
    answers = set(map(_foregone, condition.parts))
    decisive = not isinstance(condition, AllOf)
    if decisive in answers:
        return decisive
    return None if None in answers else not decisive
