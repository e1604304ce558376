"""What changed between two definitions, as lines of a unified diff."""

from collections.abc import Iterator
from difflib import unified_diff

from pausegate.interpreter.values import Json, indented


def diff_lines(before: Json, after: Json, before_name: str, after_name: str) -> Iterator[str]:
    old, new = (indented(each).split("\n") for each in (before, after))
    return unified_diff(old, new, before_name, after_name, lineterm="")
