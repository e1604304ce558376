"""Checking and evaluating CEL source."""

import re

from pausegate.interpreter.expressions.caching import cached_by_source
from pausegate.interpreter.expressions.cel.frame import Frame, Program
from pausegate.interpreter.expressions.cel.kinds import Maybe, Value
from pausegate.interpreter.expressions.cel.results import to_json
from pausegate.interpreter.expressions.errors import ExpressionError, excerpt
from pausegate.interpreter.expressions.limits import STEPS_PER_SOURCE_CHARACTER, Budget, check_source_length
from pausegate.interpreter.expressions.scope import MISSING, Scope
from pausegate.interpreter.values import Json

_TEMPLATE_BRACES = re.compile(r"\{\s*([\w$.]+)\s*\}")


def is_envelope(value: Json) -> bool:
    """Whether the value is `{"dialect": "cel", "source": …}`."""
    return isinstance(value, dict) and value.get("dialect") == "cel" and "source" in value


def check_cel(source: str) -> None:
    """Refuse CEL that does not parse, has template braces, or calls a function wrongly."""
    try:
        _program(source)
    except ExpressionError as error:
        raise _located(error, source) from None


def holds(source: str, scope: Scope) -> bool:
    """A condition. False, null, 0 and '' do not hold; a missing variable or key is an error."""
    try:
        value = _run(source, scope, Budget())
    except ExpressionError as error:
        raise _located(error, source) from None
    while type(value) is Maybe:
        value = value.value
    return value is not MISSING and (isinstance(value, list | dict) or bool(value))


def evaluate(source: str, scope: Scope) -> Json:
    """A CEL value, as JSON."""
    return evaluate_within(source, scope, Budget())


def evaluate_within(source: str, scope: Scope, budget: Budget) -> Json:
    try:
        return to_json(_run(source, scope, budget), budget)
    except ExpressionError as error:
        raise _located(error, source) from None


def _run(source: str, scope: Scope, budget: Budget) -> Value:
    program = _program(source)
    budget.spend(len(source) * STEPS_PER_SOURCE_CHARACTER)
    return program(Frame(scope, budget))


def _program(source: Json) -> Program:
    if not isinstance(source, str):
        raise ExpressionError("CEL source must be text")
    check_source_length(source)
    return _compiled(source)


@cached_by_source
def _compiled(source: str) -> Program:
    from pausegate.interpreter.expressions.cel.compiler import compile_cel

    try:
        return compile_cel(source)
    except ExpressionError as error:
        if str(error).startswith("not valid CEL") and (braces := _TEMPLATE_BRACES.search(source)):
            raise ExpressionError(
                f"CEL takes no template braces: write {braces[1]} for {braces[0]}"
            ) from None
        raise


def _located(error: ExpressionError, source: Json) -> ExpressionError:
    return ExpressionError(f"{error}, in `{excerpt(str(source))}`")
