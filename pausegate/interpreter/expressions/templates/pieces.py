"""Splits a template into plain text and placeholders."""

import re
from dataclasses import dataclass
from typing import TypeAlias

from pausegate.interpreter.expressions.caching import cached_by_source
from pausegate.interpreter.expressions.errors import ExpressionError, TemplateError, excerpt
from pausegate.interpreter.expressions.limits import STEPS_PER_SOURCE_CHARACTER, Budget
from pausegate.interpreter.expressions.scope import MISSING, Scope
from pausegate.interpreter.expressions.templates.formulas import Formula, parse_formula
from pausegate.interpreter.expressions.templates.operations import Absent, to_json
from pausegate.interpreter.values import Json

MAX_PLACEHOLDER_CHARACTERS = 50_000

_BRACES = re.compile(r"\{\{([^{}]*)\}\}|\{([^{}]*)\}")
# Empty braces, or `key: value` as in JSON and CSS. No formula starts like that.
_PLAIN_TEXT = re.compile(r"""\Z|(?:"(?:[^"\\]|\\.)*"|'[^']*'|[\w-]+)\s*:(?![.,])""")


@dataclass(frozen=True, slots=True)
class Placeholder:
    written: str
    formula: Formula

    def value(self, scope: Scope, budget: Budget) -> Json:
        """The value, or MISSING."""
        try:
            budget.spend(len(self.written) * STEPS_PER_SOURCE_CHARACTER)
            value = self.formula(scope, budget)
            return MISSING if type(value) is Absent else to_json(value)
        except ExpressionError as error:
            raise located(error, self.written) from None


Piece: TypeAlias = str | Placeholder


def located(problem: ExpressionError | str, template: str) -> TemplateError:
    return TemplateError(f"{problem}, in `{excerpt(template)}`")


def placeholders_in(template: str) -> list[re.Match[str]]:
    return [found for found in _BRACES.finditer(template) if not _PLAIN_TEXT.match(_inside(found))]


def _parse(found: re.Match[str]) -> Placeholder:
    try:
        return Placeholder(found[0], parse_formula(_inside(found)))
    except ExpressionError as error:
        raise located(error, found[0]) from None


@cached_by_source
def split(template: str) -> tuple[Piece, ...]:
    placeholders = placeholders_in(template)
    if sum(len(found[0]) for found in placeholders) > MAX_PLACEHOLDER_CHARACTERS:
        raise located(f"placeholders take up more than {MAX_PLACEHOLDER_CHARACTERS:,} characters", template)
    pieces: list[Piece] = []
    position = 0
    for found in placeholders:
        pieces += template[position : found.start()], _parse(found)
        position = found.end()
    return tuple(piece for piece in (*pieces, template[position:]) if piece)


def _inside(found: re.Match[str]) -> str:
    return (found[1] or found[2] or "").strip()
