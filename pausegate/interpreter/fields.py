"""The types of field that a flow's nodes share."""

from datetime import UTC, datetime
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    ValidationInfo,
    WithJsonSchema,
)

from pausegate.interpreter.expressions import (
    ExpressionError,
    check_cel,
    is_envelope,
    moment_after,
    template_faults,
)
from pausegate.interpreter.faults import Fault
from pausegate.interpreter.schema import AUTHORING, Name, reject
from pausegate.interpreter.values import Json, is_number

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def _checked_cel(source: str, info: ValidationInfo) -> str:
    if info.context is AUTHORING:
        try:
            check_cel(source)
        except ExpressionError as error:
            raise ValueError(str(error)) from None
    return source


def _checked_template(value: Json, info: ValidationInfo) -> Json:
    if info.context is AUTHORING and (faults := [Fault(*fault) for fault in template_faults(value)]):
        reject(faults)
    return value


def source_of(value: Json) -> Json:
    return value["source"] if is_envelope(value) else value


def _number(value: Json) -> Json:
    if not is_number(value):
        raise ValueError("must be a number")
    return value


def _text(value: Json) -> Json:
    if not isinstance(value, str) and not is_envelope(value):
        raise ValueError("must be text or a CEL envelope")
    return value


def _assignable(name: str, info: ValidationInfo) -> str:
    if info.context is AUTHORING and (name in ("vars", "current_user") or name.startswith("$")):
        raise ValueError(f"'{name}' is reserved; choose another name")
    return name


def _object(value: Json) -> Json:
    if not isinstance(value, dict | str):
        raise ValueError("must be an object, or a placeholder that holds one")
    return value


def _duration(text: str) -> str:
    try:
        if not EPOCH < moment_after(text, EPOCH) < EPOCH.replace(year=2070):
            raise ValueError("must be more than nothing and less than a hundred years")
    except ExpressionError as error:
        raise ValueError(str(error)) from None
    return text


ENVELOPE_SCHEMA = {
    "type": "object",
    "properties": {"dialect": {"const": "cel"}, "source": {"type": "string"}},
    "required": ["dialect", "source"],
}
TEXT_SCHEMA = {"anyOf": [{"type": "string"}, ENVELOPE_SCHEMA]}

Milliseconds = Annotated[int, Field(ge=0, le=365 * 24 * 3600 * 1000)]
Duration = Annotated[str, AfterValidator(_duration)]
Number = Annotated[Any, AfterValidator(_number), WithJsonSchema({"type": "number"})]
Cel = Annotated[str, BeforeValidator(source_of), AfterValidator(_checked_cel), WithJsonSchema(TEXT_SCHEMA)]
Template = Annotated[Any, AfterValidator(_checked_template)]
TextTemplate = Annotated[Template, AfterValidator(_text), WithJsonSchema(TEXT_SCHEMA)]
ObjectTemplate = Annotated[Template, AfterValidator(_object), WithJsonSchema({"type": ["object", "string"]})]
VariableName = Annotated[Name, AfterValidator(_assignable)]
