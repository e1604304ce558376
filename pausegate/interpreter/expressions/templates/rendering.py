"""Fills templates and evaluates CEL envelopes, at any depth of a value."""

from pausegate.interpreter.expressions.cel.evaluation import evaluate_within, is_envelope
from pausegate.interpreter.expressions.errors import LimitError, TemplateError
from pausegate.interpreter.expressions.limits import Budget, check_depth
from pausegate.interpreter.expressions.scope import MISSING, Scope
from pausegate.interpreter.expressions.sizes import measure
from pausegate.interpreter.expressions.templates.pieces import Piece, Placeholder, located, split
from pausegate.interpreter.expressions.text import text_of
from pausegate.interpreter.values import Json


def render(value: Json, scope: Scope, *, strict: bool = False) -> Json:
    """A string that is one placeholder keeps its value's type. What is filled in is never expanded again.

    With `strict`, a placeholder with no value is an error, and so is a null inside longer text.
    """
    try:
        return _render(value, scope, Budget(), strict, 0)
    except LimitError as error:
        raise TemplateError(str(error)) from None


def render_text(value: Json, scope: Scope) -> str:
    rendered = render(value, scope)
    try:
        return text_of(rendered, Budget())
    except LimitError as error:
        raise TemplateError(str(error)) from None


def _render(value: Json, scope: Scope, budget: Budget, strict: bool, depth: int) -> Json:
    budget.spend(1)
    size_before = budget.result_bytes
    if isinstance(value, str):
        if "{" not in value:
            return value
        filled = _fill(value, scope, budget, strict)
    elif is_envelope(value):
        filled = evaluate_within(value["source"], scope, budget)
    elif isinstance(value, list):
        check_depth(depth + 1)
        return [_render(item, scope, budget, strict, depth + 1) for item in value]
    elif isinstance(value, dict):
        check_depth(depth + 1)
        return {key: _render(item, scope, budget, strict, depth + 1) for key, item in value.items()}
    else:
        return value
    # Only a value that is put inside another can make data grow.
    if depth:
        budget.result_bytes = size_before
        extent = measure(filled)
        budget.add_to_result(extent.size, depth + extent.depth)
    return filled


def _fill(template: str, scope: Scope, budget: Budget, strict: bool) -> Json:
    match split(template):
        case [Placeholder() as whole]:
            value = whole.value(scope, budget)
            if value is MISSING and strict:
                raise TemplateError(f"{whole.written} has no value")
            return None if value is MISSING else value
        case pieces:
            try:
                texts = [piece_text(piece, scope, budget, required=strict) for piece in pieces]
                budget.write_text(sum(map(len, texts)))
            except LimitError as error:
                raise located(error, template) from None
            return "".join(texts)


def piece_text(piece: Piece, scope: Scope, budget: Budget, *, required: bool) -> str:
    if isinstance(piece, str):
        return piece
    value = piece.value(scope, budget)
    if value is not MISSING and value is not None:
        return text_of(value, budget)
    if required:
        raise TemplateError(f"{piece.written} has no value")
    return ""
