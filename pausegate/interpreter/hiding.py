"""Keeping values out of what is shown."""

from collections.abc import Collection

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
