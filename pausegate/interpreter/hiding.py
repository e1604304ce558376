"""Keeping values out of what is shown."""

import re
from collections.abc import Collection
from functools import lru_cache
from urllib.parse import quote

from pausegate.interpreter.values import Json, JsonObject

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
    """Also cuts them out of text into which their whole object seems to have been put.

    Anyone can write text that seems so, so it is not for people's own values that an approver decides on.
    """
    return _cut_texts(without_fields(value, names), _key_in_text(frozenset(names))) if names else value


def shown_variables(variables: JsonObject, names: Collection[str]) -> Json:
    """For operators. The outputs of a node that read a hidden field go too."""
    hidden = frozenset(names)
    return without_traces(
        {name: value for name, value in variables.items() if hidden.isdisjoint(name.split("."))}, hidden
    )


def _cut_texts(value: Json, key: re.Pattern[str]) -> Json:
    if isinstance(value, dict):
        return {name: _cut_texts(item, key) for name, item in value.items()}
    if isinstance(value, list):
        return [_cut_texts(item, key) for item in value]
    # To the end, since the text may have been escaped, or cut short inside the object.
    return value[: found.end()] + HIDDEN if isinstance(value, str) and (found := key.search(value)) else value


@lru_cache(maxsize=256)
def _key_in_text(names: frozenset[str]) -> re.Pattern[str]:
    """A key of JSON, which may in turn have been put into JSON or a URL."""
    spellings = "|".join(re.escape(each) for name in names for each in {name, quote(name, safe="")})
    return re.compile(rf'(?:"|%22|\.)(?:{spellings})(?:\\|%5C)*(?:":|%22%3A)')
