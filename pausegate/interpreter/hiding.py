"""Keeping values out of what is shown."""

import re
from collections.abc import Collection
from functools import lru_cache
from urllib.parse import quote

from pausegate.interpreter.values import Json

HIDDEN = "[hidden]"


def without_fields(value: Json, names: Collection[str]) -> Json:
    """At any depth, as the last part of a dotted name, and where an object was put into text."""
    return _without(value, frozenset(names)) if names else value


def _without(value: Json, names: frozenset[str]) -> Json:
    if isinstance(value, dict):
        return {
            key: _without(value[key], names)
            for key in value
            if key not in names and key.rpartition(".")[2] not in names
        }
    if isinstance(value, list):
        return [_without(item, names) for item in value]
    if isinstance(value, str) and (key := _key_in_text(names).search(value)):
        return value[: key.end()] + HIDDEN
    return value


@lru_cache(maxsize=256)
def _key_in_text(names: frozenset[str]) -> re.Pattern[str]:
    """A key of JSON, which may in turn have been put into JSON or a URL."""
    spellings = "|".join(re.escape(each) for name in names for each in {name, quote(name, safe="")})
    return re.compile(rf'(?:"|%22|\.)(?:{spellings})(?:\\|%5C)*(?:":|%22%3A)')
