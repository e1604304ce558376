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
    """Also cuts them out of text into which their whole object was put.

    Anyone can write text that looks so. The cut therefore ends at the text's last brace, and what an
    approver is to see beyond that still shows.
    """
    return _cut_texts(without_fields(value, names), _key_in_text(frozenset(names))) if names else value


def shown_variables(variables: JsonObject, names: Collection[str]) -> Json:
    """For operators. A hidden node's outputs go too, and a message may have lost its last brace."""
    hidden = frozenset(names)
    shown = {name: value for name, value in variables.items() if hidden.isdisjoint(name.split("."))}
    return (
        _cut_texts(without_fields(shown, hidden), _key_in_text(hidden), to_the_end=True)
        if hidden
        else variables
    )


def _cut_texts(value: Json, key: re.Pattern[str], *, to_the_end: bool = False) -> Json:
    if isinstance(value, dict):
        return {name: _cut_texts(item, key, to_the_end=to_the_end) for name, item in value.items()}
    if isinstance(value, list):
        return [_cut_texts(item, key, to_the_end=to_the_end) for item in value]
    if not (isinstance(value, str) and (found := key.search(value))):
        return value
    end = len(value) if to_the_end else max(value.rfind("}"), value.rfind("%7D"))
    return value[: found.end()] + HIDDEN + value[end:] if end > found.end() else value


@lru_cache(maxsize=256)
def _key_in_text(names: frozenset[str]) -> re.Pattern[str]:
    """A key of JSON, which may in turn have been put into JSON or a URL."""
    spellings = "|".join(re.escape(each) for name in names for each in {name, quote(name, safe="")})
    return re.compile(rf'(?:"|%22|\.)(?:{spellings})(?:\\|%5C)*(?:":|%22%3A)')
