"""What changed between two definitions, as lines of a unified diff."""

from collections.abc import Iterator
from difflib import unified_diff

from msgspec.json import format as indented

from pausegate.interpreter.values import Json, encode


def diff_lines(before: Json, after: Json, before_name: str, after_name: str) -> Iterator[str]:
    old, new = (indented(encode(each)).decode().split("\n") for each in (before, after))
    return unified_diff(old, new, before_name, after_name, lineterm="")
