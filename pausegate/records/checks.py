"""Refuses, before any statement runs, whatever a database could choke on or a declaration rules out."""

from collections.abc import Iterable, Iterator

from pausegate.errors import InvalidFilter, PausegateError, ValidationFailed
from pausegate.interpreter import values
from pausegate.interpreter.faults import Fault
from pausegate.interpreter.filter_syntax import (
    AllOf,
    comparisons_in,
    condition_of,
    field_name_problem,
    syntax_faults,
)
from pausegate.interpreter.schema import suggest
from pausegate.interpreter.values import Json, JsonObject
from pausegate.records.contract import (
    BUILT_IN_FIELDS,
    MAX_OFFSET,
    MAX_ROWS_READ,
    MAX_SORT_FIELDS,
    STAMPS,
    Query,
    Shape,
)

MAX_ID_LENGTH = 255


def checked_filter(shape: Shape, where: Json) -> AllOf:
    subject = "The filter is not valid"
    _refuse(InvalidFilter, subject, _value_faults(where))
    _refuse(InvalidFilter, subject, syntax_faults(where))
    condition = condition_of(where)
    # A misspelt field is null in every record, so that `$ne` would match them all.
    _refuse(InvalidFilter, subject, _name_faults(shape, (each.field for each in comparisons_in(condition))))
    return condition


def check_query(shape: Shape, query: Query) -> None:
    subject = "The query is not valid"
    names = [*(query.fields or ()), *(field for field, _ in query.order)]
    _refuse(ValidationFailed, subject, _value_faults(names))
    faults = list(_name_faults(shape, names))
    for name, number, most in (("limit", query.limit, MAX_ROWS_READ), ("offset", query.offset, MAX_OFFSET)):
        if type(number) is not int or not 0 <= number <= most:
            faults.append(Fault((name,), f"must be a whole number from 0 to {most:,}"))
    if len(query.order) > MAX_SORT_FIELDS:
        faults.append(Fault(("order",), f"may name at most {MAX_SORT_FIELDS} fields"))
    _refuse(ValidationFailed, subject, faults)


def checked_fields(shape: Shape, fields: Json) -> JsonObject:
    """The fields to write. Stamps are dropped, so that a record that was read can be sent back whole."""
    subject = "The record is not valid"
    if not isinstance(fields, dict):
        raise ValidationFailed(f"{subject}: its fields must be an object")
    _refuse(ValidationFailed, subject, _value_faults(fields))
    _refuse(ValidationFailed, subject, [*_name_faults(shape, fields), *_id_faults(fields.get("id"))])
    return {name: value for name, value in fields.items() if name not in STAMPS}


def _refuse(refusal: type[PausegateError], subject: str, faults: Iterable[Fault]) -> None:
    if found := list(faults):
        raise refusal.of(subject, found)


def _value_faults(value: Json) -> Iterator[Fault]:
    try:
        values.check(value)
        values.encode(value)
    except values.BadValueError as error:
        yield Fault(error.path, error.problem)
    except UnicodeError:
        yield Fault((), "text may not contain half of a surrogate pair")


def _name_faults(shape: Shape, names: Iterable[str]) -> Iterator[Fault]:
    for name in dict.fromkeys(names):
        if not isinstance(name, str):
            yield Fault((), "a field's name must be text")
        elif problem := field_name_problem(name):
            yield Fault((name,), problem)
        elif shape.fields is not None and name not in BUILT_IN_FIELDS and name not in shape.fields:
            advice = suggest(name, [*shape.fields, *BUILT_IN_FIELDS])
            yield Fault((name,), f"is not a field of '{shape.name}'; {advice}", "unknown_field")
            return  # Advice is slow to work out, and a body can hold a great many names.


def _id_faults(record_id: Json) -> Iterator[Fault]:
    if record_id is None:
        return
    if not isinstance(record_id, str) or not 0 < len(record_id) <= MAX_ID_LENGTH:
        yield Fault(("id",), f"must be text of 1 to {MAX_ID_LENGTH} characters")
    elif "/" in record_id or record_id in (".", ".."):
        yield Fault(("id",), "must fit one segment of a URL: no '/', and not '.' or '..'")
