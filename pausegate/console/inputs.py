"""A form's inputs: how a value is shown in one, and read back. The services say what it may be."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, tzinfo
from decimal import Decimal
from typing import Self
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from starlette.datastructures import ImmutableMultiDict

from pausegate.console.presenting import label
from pausegate.errors import PausegateError, ValidationFailed
from pausegate.interpreter import values
from pausegate.interpreter.expressions import as_text
from pausegate.interpreter.expressions.dates import read_instant
from pausegate.interpreter.faults import Fault
from pausegate.interpreter.values import Json, JsonObject, encode, indented, is_number

Form = ImmutableMultiDict[str, str]

NUMBERS = ("number", "currency", "percent")
SWITCHES = ("boolean", "checkbox")
YES_OR_NO = [{"value": True, "label": "Yes"}, {"value": False, "label": "No"}]


@dataclass
class Input:
    name: str
    label: str
    # A screen's field type; `json`; or `any`, for which the person says what kind of value it is.
    type: str = "text"
    required: bool = False
    options: Sequence[JsonObject] = ()
    default: Json = None
    placeholder: str = ""
    hint: str = ""
    # One value a line.
    is_list: bool = False
    is_hidden: bool = False
    # What has been sent for it, once the form comes back.
    sent: list[str] | None = None
    kind: str = "text"
    error: str | None = None

    @classmethod
    def of_field(cls, field: JsonObject) -> Self:
        bounds = [
            f"{word} {field[key]}"
            for key, word in (("min", "at least"), ("max", "at most"))
            if field.get(key) is not None
        ]
        default, options = field.get("defaultValue"), field.get("options") or ()
        kind = field.get("type") or (
            "select" if options else "number" if bounds else type_of(default) or "text"
        )
        return cls(
            field["name"],
            field.get("label") or label(field["name"]),
            kind,
            field.get("required", False),
            options,
            default,
            field.get("placeholder") or "",
            f"The id of a record of {field['reference']}"
            if field.get("reference")
            else ", ".join(bounds).capitalize(),
            is_list=kind == "multiselect" and not options,
        )

    @property
    def key(self) -> str:
        return f"value.{self.name}"

    @property
    def choices(self) -> list[tuple[str, str]]:
        return [(encode(option["value"]).decode(), option["label"]) for option in self.options]

    @property
    def texts(self) -> list[str]:
        if self.type == "password" or (self.sent is None and self.default is None):
            return []
        if self.sent is not None:
            return self.sent
        many = (
            self.default
            if isinstance(self.default, list) and (self.type == "multiselect" or self.is_list)
            else [self.default]
        )
        if self.options:
            return [encode(each).decode() for each in many]
        return ["\n".join(map(indented if self.type == "json" else _as_typed, many))]

    @property
    def first_text(self) -> str:
        """What a browser sends for it if nobody touches it."""
        return (
            "" if self.default is False else "\n".join(self.texts).replace("\r\n", "\n").replace("\r", "\n")
        )

    def take(self, form: Form) -> Json:
        """None if it is blank, or has an `error`."""
        self.sent, self.kind = form.getlist(self.key), form.get(f"kind.{self.name}", "text")
        if self.type in SWITCHES and not self.options:
            return "true" in self.sent
        parts = [
            line
            for text in self.sent
            for line in (text.split("\n") if self.is_list else [text])
            if line.strip()
        ]
        try:
            read = [self._read(part, _zone(form)) for part in parts]
        except ValueError as problem:
            self.error = str(problem)
            return None
        return (read or None) if self.is_list or self.type == "multiselect" else next(iter(read), None)

    def _read(self, text: str, zone: tzinfo) -> Json:
        kind = self.kind if self.type == "any" else self.type
        if self.options or kind == "json":
            return values.parse(text)
        if kind in NUMBERS:
            if not re.fullmatch(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)", text := text.strip()):
                raise ValueError("must be a number such as 1234.50, with no commas")
            return values.parse(format(Decimal(text), "f"))
        if kind == "datetime":
            with suppress(ValueError):
                moment = datetime.fromisoformat(text)
                shown = read_instant(self.default) if isinstance(self.default, str) else None
                if shown and shown.astimezone(zone).replace(second=0, microsecond=0, tzinfo=None) == moment:
                    return self.default  # untouched, and more exact than the input can show
                return moment.replace(tzinfo=moment.tzinfo or zone).isoformat()
        return text if kind in ("textarea", "password") else text.strip()


def type_of(value: Json) -> str | None:
    if isinstance(value, str):
        return "textarea" if "\n" in value or "\r" in value else "text"
    return (
        "boolean"
        if isinstance(value, bool)
        else "number"
        if is_number(value)
        else None
        if value is None
        else "json"
    )


def read_all(inputs: Iterable[Input], form: Form) -> JsonObject:
    """A blank one is left out, unless it was filled in at first and has been cleared."""
    read = [(each, each.take(form)) for each in inputs]
    return {
        each.name: value
        for each, value in read
        if value is not None or (each.default is not None and each.type != "password")
    }


def require_readable(inputs: Iterable[Input]) -> None:
    if faults := [Fault((each.name,), each.error) for each in inputs if each.error and not each.is_hidden]:
        raise ValidationFailed.of("The form was refused", faults)


def place_faults(inputs: Iterable[Input], refusal: PausegateError) -> str:
    """Puts each fault beside its input, and returns what to say above the form."""
    by_name, faults = {each.name: each for each in inputs}, refusal.details.get("fields", ())
    named = [by_name.get(fault["field"]) or by_name.get(fault["field"].partition(".")[2]) for fault in faults]
    for each, fault in zip(named, faults, strict=True):
        if each:
            each.error = fault["message"]
    return "Nothing was sent. Correct the marked fields." if named and all(named) else refusal.message


def _zone(form: Form) -> tzinfo:
    with suppress(ZoneInfoNotFoundError, ValueError, OSError):
        return ZoneInfo(form.get("zone", "UTC"))
    return UTC


def _as_typed(value: Json) -> str:
    """A number without an exponent, which the form would refuse."""
    return format(Decimal(as_text(value)), "f") if is_number(value) else as_text(value)
