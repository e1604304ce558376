"""Keeping values out of what is shown."""

import re
from collections.abc import Collection
from functools import lru_cache
from urllib.parse import quote

from pausegate.interpreter.values import Json

HIDDEN = "[hidden]"


def without_fields(value: Json, names: Collection[str]) -> Json:
    """At any depth, and also as the last part of a dotted name."""
    if names and isinstance(value, dict):
        return {
            key: without_fields(value[key], names)
            for key in value
            if key not in names and key.rpartition(".")[2] not in names
        }
    return [without_fields(item, names) for item in value] if names and isinstance(value, list) else value


def without_traces(value: Json, names: Collection[str]) -> Json:
    """Also hides text into which an object with such a field seems to have been put.

    Anyone can write text that seems so, so it is not for a caller's own values that an approver decides on.
    """
    return _hide_texts(without_fields(value, names), _key_in_text(frozenset(names))) if names else value


def _hide_texts(value: Json, key: re.Pattern[str]) -> Json:
    if isinstance(value, dict):
        return {name: _hide_texts(item, key) for name, item in value.items()}
    if isinstance(value, list):
        return [_hide_texts(item, key) for item in value]
    return HIDDEN if isinstance(value, str) and key.search(value) else value


@lru_cache(maxsize=256)
def _key_in_text(names: frozenset[str]) -> re.Pattern[str]:
    """A key of JSON, which may in turn have been put into JSON or a URL."""
    spellings = "|".join(re.escape(each) for name in names for each in {name, quote(name, safe="")})
    return re.compile(rf'(?:"|%22|\.)(?:{spellings})(?:\\|%5C)*(?:":|%22%3A)')
