"""What goes wrong in an expression, and how it is worded."""

from collections.abc import Iterable
from difflib import get_close_matches


class ExpressionError(Exception):
    """CEL that fails to parse or evaluate."""


class TemplateError(ExpressionError):
    """A bad template, or a bad call to a template function."""


class LimitError(ExpressionError):
    """Too much work or output, or a failure too slow to repeat. `||` and `&&` never absorb it."""


def excerpt(text: str, length: int = 200) -> str:
    return text if len(text) <= length else text[:length] + "…"


def quoted(text: str) -> str:
    return repr(excerpt(text, 60))


def unknown_function(name: str, known: Iterable[str]) -> ExpressionError:
    spellings = {each.lower(): each for each in known}
    nearest = get_close_matches(name.lower(), spellings, n=1)
    hint = f" (did you mean {spellings[nearest[0]]!r}?)" if nearest else ""
    return ExpressionError(f"unknown function {quoted(name)}{hint}")
