"""The base of every model that people or programs write, and the faults that it reports."""

from collections.abc import Collection, Iterable, Iterator
from decimal import Decimal
from difflib import get_close_matches
from types import UnionType
from typing import Annotated, Any, ClassVar, NoReturn, Self, TypeVar, Union, get_args, get_origin

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    ModelWrapValidatorHandler,
    SerializerFunctionWrapHandler,
    ValidationError,
    model_serializer,
    model_validator,
)
from pydantic.alias_generators import to_camel
from pydantic_core import ErrorDetails, InitErrorDetails, PydanticCustomError

from pausegate.interpreter.faults import Fault
from pausegate.interpreter.values import Json, JsonObject

# Passed as context when a flow is published. A stored flow is read without it, so that a check
# added in a later release never strands a parked run.
AUTHORING = {"authoring": True}
MAX_NAME_LENGTH = 128
Name = Annotated[str, Field(min_length=1, max_length=MAX_NAME_LENGTH)]

Model = TypeVar("Model", bound="Strict")


def suggest(word: object, choices: Iterable[str]) -> str:
    """What to write instead of `word`: the nearest choice, or all of them."""
    by_folded = {choice.lower(): choice for choice in choices}
    if nearest := get_close_matches(str(word).lower()[:MAX_NAME_LENGTH], by_folded, n=1):
        return f"did you mean '{by_folded[nearest[0]]}'?"
    listed = sorted(by_folded.values())
    if not listed:
        return "none is allowed here"
    return "use one of: " + ", ".join(listed[:30]) + (", …" if len(listed) > 30 else "")


_CODES = {"missing": "required", "extra_forbidden": "unknown_field"}
_MESSAGES = {
    "missing": "is required",
    "extra_forbidden": "is not known",
    **dict.fromkeys(("model_type", "model_attributes_type", "dict_type"), "must be an object"),
}


def fault_of(error: ErrorDetails) -> Fault:
    kind = error["type"]
    message = _MESSAGES.get(kind, error["msg"]).removeprefix("Value error, ")
    message = message.replace("Input should", "must")
    if kind == "literal_error":
        choices = str(error["ctx"]["expected"]).split("'")[1::2]
        message = f"{error['input']!r:.80} is not allowed; {suggest(error['input'], choices)}"
    code = kind if kind in _CODES.values() else _CODES.get(kind, "invalid_value")
    return Fault(tuple(error["loc"]), message, code)


def reject(faults: Iterable[Fault]) -> NoReturn:
    """Fail the validator in progress with several faults, each at its own path."""
    raise ValidationError.from_exception_data(
        "faults",
        [
            InitErrorDetails(
                type=PydanticCustomError(fault.code, "{text}", {"text": fault.message}),
                loc=fault.path,
                input=None,
            )
            for fault in faults
        ],
    )


class Strict(BaseModel):
    """Refuses unknown keys and wrong types, and says what to write instead."""

    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, alias_generator=to_camel)

    # Keys that authors reach for, with the advice that spelling alone would not give.
    advice: ClassVar[dict[str, str]] = {}
    older_spellings: ClassVar[dict[str, str]] = {}

    @model_validator(mode="wrap")
    @classmethod
    def _read(cls, data: Any, handler: ModelWrapValidatorHandler[Self]) -> Self:
        try:
            return handler(cls._with_whole_numbers(cls.normalize(data)) if isinstance(data, dict) else data)
        except ValidationError as error:
            reject(cls._explained(error))

    @classmethod
    def normalize(cls, data: JsonObject) -> JsonObject:
        """Rewrite the accepted spellings as the current one."""
        for older, current in cls.older_spellings.items():
            if older in data and current not in data:
                data = {current if key == older else key: value for key, value in data.items()}
        return data

    @classmethod
    def _with_whole_numbers(cls, data: JsonObject) -> JsonObject:
        """A program may write 3 as 3.0."""
        whole = {
            key: int(value)
            for key, value in data.items()
            if isinstance(value, Decimal) and value == int(value)
        }
        counts = (
            field.alias for field in cls.model_fields.values() if whole and _takes_int(field.annotation)
        )
        return data | {key: whole[key] for key in counts if key in whole}

    @classmethod
    def _explained(cls, error: ValidationError) -> Iterator[Fault]:
        keys = [field.alias or name for name, field in cls.model_fields.items()]
        for details in error.errors():
            fault = fault_of(details)
            if details["type"] == "extra_forbidden":
                key = str(fault.path[-1])
                advice = cls.advice.get(key) or suggest(key, keys)
                if key in cls.older_spellings:
                    advice = f"'{cls.older_spellings[key]}' already says this"
                fault = Fault(fault.path, f"unknown key; {advice}", fault.code)
            yield fault

    @model_serializer(mode="wrap")
    def _without_unset_nulls(self, handler: SerializerFunctionWrapHandler):  # type: ignore[no-untyped-def]
        # No return annotation: pydantic would publish it in place of the model's own schema.
        written = self.model_fields_set
        fields = type(self).model_fields
        unset = {field.alias for name, field in fields.items() if name not in written}
        return {key: value for key, value in handler(self).items() if value is not None or key not in unset}

    def as_json(self) -> JsonObject:
        return self.model_dump(by_alias=True)


def _takes_int(annotation: Any) -> bool:
    return annotation is int or (
        get_origin(annotation) in (Annotated, Union, UnionType) and any(map(_takes_int, get_args(annotation)))
    )


def reject_unless_keys(model: Strict, kind: str, needed: set[str], optional: Collection[str]) -> None:
    """For a model whose `type` decides which of its keys it has."""
    written = {key for key, value in model.as_json().items() if value is not None} - {"type"}
    faults = [Fault((key,), "is required", "required") for key in sorted(needed - written)]
    if faults := faults + [
        Fault((key,), f"the type '{kind}' has none") for key in sorted(written - {*needed, *optional})
    ]:
        reject(faults)


def checked(model: type[Model], data: Json) -> tuple[Model | None, list[Fault]]:
    """What someone has just written, or all its faults."""
    try:
        return model.model_validate(data, context=AUTHORING), []
    except ValidationError as error:
        return None, list(map(fault_of, error.errors()))
