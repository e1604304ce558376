"""The fields of a screen, and which answers each takes."""

import re
from collections.abc import Callable
from datetime import date, datetime, time
from typing import Any, Literal

from pausegate.interpreter.fields import Cel, Number, Template, VariableName
from pausegate.interpreter.schema import Name, Strict
from pausegate.interpreter.values import Json, encode, is_number


def _is_text(value: Json) -> bool:
    return isinstance(value, str)


def _matches(pattern: str) -> Callable[[Json], bool]:
    return lambda value: _is_text(value) and re.fullmatch(pattern, value) is not None


def _reads_as(read: Callable[[str], object], pattern: str) -> Callable[[Json], bool]:
    def reads(value: Json) -> bool:
        try:
            return _matches(pattern)(value) and read(value) is not None
        except ValueError:
            return False

    return reads


def _is_choice(value: Json) -> bool:
    return not isinstance(value, dict | list)


_TEXT = ("text", _is_text)
_NUMBER = ("a number", is_number)
_BOOLEAN = ("true or false", lambda value: isinstance(value, bool))
_CHOICE = ("a single value", _is_choice)
ANSWERS: dict[str, tuple[str, Callable[[Json], bool]]] = {
    **dict.fromkeys(("text", "textarea", "password", "phone", "lookup"), _TEXT),
    **dict.fromkeys(("number", "currency", "percent"), _NUMBER),
    **dict.fromkeys(("boolean", "checkbox"), _BOOLEAN),
    **dict.fromkeys(("select", "radio"), _CHOICE),
    "multiselect": ("a list", lambda value: isinstance(value, list) and all(map(_is_choice, value))),
    "email": ("an email address", _matches(r"[^@\s]+@[^@\s.]+(\.[^@\s.]+)+")),
    "url": ("an http or https URL", _matches(r"https?://\S+")),
    "date": ("a date such as 2027-01-31", _reads_as(date.fromisoformat, r"\d{4}-\d\d-\d\d")),
    "datetime": ("an ISO date and time", _reads_as(datetime.fromisoformat, r"\d{4}-\d\d-\d\dT.+")),
    "time": ("a time such as 14:30", _reads_as(time.fromisoformat, r"\d\d:\d\d.*")),
}

FieldType = Literal[
    "text", "textarea", "password", "phone", "lookup", "number", "currency", "percent", "boolean",
    "checkbox", "select", "radio", "multiselect", "email", "url", "date", "datetime", "time",
]  # fmt: skip


def is_blank(value: Json) -> bool:
    return value is None or value == [] or (isinstance(value, str) and not value.strip())


class Option(Strict):
    value: Any
    label: str


class ScreenField(Strict):
    name: VariableName
    label: str | None = None
    type: FieldType | None = None
    required: bool = False
    options: list[Option] | None = None
    default_value: Template = None
    placeholder: str | None = None
    visible_when: Cel | None = None
    min: Number | None = None
    max: Number | None = None
    reference: Name | None = None

    advice = {"default": "write 'defaultValue'", "hint": "write 'placeholder'"}

    def problem_with(self, value: Json) -> str | None:
        """What is wrong with an answer that is not blank."""
        if self.type is not None:
            expected, fits = ANSWERS[self.type]
            if not fits(value):
                return f"must be {expected}"
        if self.options is not None:
            offered = [option.value for option in self.options]
            for item in value if self.type == "multiselect" else [value]:
                if not any(
                    item == one and isinstance(item, bool) == isinstance(one, bool) for one in offered
                ):
                    return f"must be one of {encode(offered).decode()}"
        if self.min is not None and not (is_number(value) and value >= self.min):
            return f"must be at least {self.min}"
        if self.max is not None and not (is_number(value) and value <= self.max):
            return f"must be at most {self.max}"
        return None
