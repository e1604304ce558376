"""What can be said about a template without running it."""

from collections.abc import Iterator

from pausegate.interpreter.expressions.cel.evaluation import check_cel, is_envelope
from pausegate.interpreter.expressions.errors import ExpressionError
from pausegate.interpreter.expressions.templates.pieces import placeholders_in, split
from pausegate.interpreter.values import Json, Path


def template_faults(value: Json) -> Iterator[tuple[Path, str]]:
    """Each string or CEL envelope that cannot be parsed, by its path below `value`."""
    for path, leaf in _expressions(value, ()):
        try:
            if isinstance(leaf, str):
                split(leaf)
            else:
                check_cel(leaf["source"])
        except ExpressionError as error:
            yield path, str(error)


def is_constant(value: Json) -> bool:
    """Whether rendering gives the value back unchanged, whatever the scope."""
    return not any(is_envelope(leaf) or placeholders_in(leaf) for _, leaf in _expressions(value, ()))


def _expressions(value: Json, path: Path) -> Iterator[tuple[Path, Json]]:
    if isinstance(value, str) or is_envelope(value):
        yield path, value
    elif isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _expressions(item, (*path, key))
