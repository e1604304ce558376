"""The objects file, and making the store agree with it."""

import re
from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator
from sqlalchemy import delete, func, select, text, update
from sqlalchemy.ext.asyncio import AsyncConnection

from pausegate.audit.log import note_change
from pausegate.errors import DuplicateRecord
from pausegate.interpreter.faults import Fault, repeats
from pausegate.interpreter.filter_syntax import field_name_problem
from pausegate.interpreter.schema import MAX_NAME_LENGTH, Strict, reject, suggest
from pausegate.records.contract import BUILT_IN_FIELDS
from pausegate.records.sources import Source
from pausegate.store.tables import objects, record_values, records

EVERYONE = "everyone"
OBJECT_NAME = re.compile(rf"[a-z_][a-z0-9_]{{0,{MAX_NAME_LENGTH - 1}}}")
_GRANTEE = re.compile(rf"{EVERYONE}|(user|position|team|department|key):\S.*")


def _grantee(written: str) -> str:
    if not _GRANTEE.fullmatch(written):
        raise ValueError(
            f"must be {EVERYONE}, user:<id>, position:<name>, team:<name>, department:<name> or key:<name>"
        )
    return written


def _field_name(name: str) -> str:
    if problem := field_name_problem(name):
        raise ValueError(problem)
    return name


Grantee = Annotated[str, AfterValidator(_grantee)]
FieldName = Annotated[str, AfterValidator(_field_name)]
ObjectName = Annotated[str, Field(pattern=f"^{OBJECT_NAME.pattern}$")]


class Declaration(Strict):
    name: ObjectName
    read: list[Grantee] = Field(default_factory=list)
    write: list[Grantee] = Field(default_factory=list)
    fields: list[FieldName] | None = None
    unique: list[FieldName] = Field(default_factory=list)
    source: Source | None = None
    # Fields that hold the id of a record, each with that record's object.
    lookups: dict[FieldName, ObjectName] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        faults = [Fault(("unique",), "is for its source to keep")] if self.source and self.unique else []
        for index, name in enumerate(self.unique):
            if name in BUILT_IN_FIELDS:
                faults.append(Fault(("unique", index), f"the store itself keeps '{name}'"))
            elif self.fields is not None and name not in self.fields:
                faults.append(Fault(("unique", index), f"is not in `fields`; {suggest(name, self.fields)}"))
        if faults:
            reject(faults)
        return self


class Declarations(Strict):
    objects: list[Declaration]

    @model_validator(mode="after")
    def _distinct(self) -> Self:
        if faults := list(
            repeats((("objects", at, "name"), each.name) for at, each in enumerate(self.objects))
        ):
            reject(faults)
        return self


async def apply_declarations(sql: AsyncConnection, declarations: Declarations, *, by: str) -> list[str]:
    """Replace the declarations. Returns the objects that were left out, whose records are kept."""
    if sql.dialect.name == "postgresql":
        # Every write reads this table first, so none can be under way with the old unique fields.
        await sql.execute(text(f"LOCK TABLE {objects.name} IN ACCESS EXCLUSIVE MODE"))
    before = {row.name: row.declaration for row in await sql.execute(select(objects))}
    was_unique = {(name, field) for name in before for field in before[name]["unique"]}
    is_unique = {(each.name, field) for each in declarations.objects for field in each.unique}
    for object_name, field in sorted(is_unique - was_unique):
        await _require_distinct_values(sql, object_name, field)
    for object_name, field in is_unique ^ was_unique:
        rows = update(record_values).filter_by(object=object_name, field=field)
        await sql.execute(rows.values(is_unique=(object_name, field) in is_unique))
    await sql.execute(delete(objects))
    for declaration in declarations.objects:
        await sql.execute(objects.insert(), {"name": declaration.name, "declaration": declaration.as_json()})
    if (after := {each.name: each.as_json() for each in declarations.objects}) != before:
        await note_change(sql, "objects", "apply_objects", by, objects=after)
    return sorted(before.keys() - {declaration.name for declaration in declarations.objects})


async def _require_distinct_values(sql: AsyncConnection, object_name: str, field: str) -> None:
    sharing = (
        select(func.min(records.c.id), func.max(records.c.id))
        .join_from(record_values, records)
        .where(record_values.c.object == object_name, record_values.c.field == field)
        .group_by(record_values.c.digest)
        .having(func.count() > 1)
    )
    if pair := (await sql.execute(sharing.limit(1))).first():
        raise DuplicateRecord(
            f"'{field}' of '{object_name}' is not unique: records '{pair[0]}' and '{pair[1]}' share a value"
        )
