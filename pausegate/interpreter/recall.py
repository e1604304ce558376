"""Answers that a run has had before, which it takes again when it is run anew on changed values."""

from datetime import datetime

from msgspec import Struct
from msgspec.structs import replace

from pausegate.interpreter.messages import Ask, Event, OpenPause, RecordCall
from pausegate.interpreter.state import Origin
from pausegate.interpreter.values import Json, fingerprint


class Answer(Struct, frozen=True):
    event: Event
    at: datetime


class Known(Struct, frozen=True, omit_defaults=True):
    """The answers at one place. With `only_for`, they hold only while the same thing is asked."""

    answers: list[Answer]
    only_for: str | None = None


def place_of(effect_id: str) -> str:
    """An id's third part, where it has one, tells apart what is asked at one visit of one node."""
    return "_".join(effect_id.split("_")[:2])


def signature(ask: Ask) -> str:
    if isinstance(ask, OpenPause):
        return ask.id
    return fingerprint(ask)


def with_edits(event: Event, asked: Ask, origin: Origin, record_id: Json) -> Event:
    """What a record node or a child once said of a record has been edited just as much."""
    data = event.data
    if written := data.get("written"):
        data = data | {"written": {name: origin.edits.get(name, value) for name, value in written.items()}}
    if not (isinstance(asked, RecordCall) and "result" in data):
        return replace(event, data=data)
    by_id = origin.corrections.get(asked.object_name, {})
    by_id = by_id | ({record_id: origin.edits} if asked.object_name == origin.object_name else {})

    def edited(result: Json) -> Json:
        if isinstance(result, list):
            return list(map(edited, result))
        edits = by_id.get(result.get("id"), {}) if isinstance(result, dict) else None
        return (
            result | {name: edits[name] for name in edits if asked.select is None or name in asked.select}
            if edits
            else result
        )

    return replace(event, data=data | {"result": edited(data["result"])})
