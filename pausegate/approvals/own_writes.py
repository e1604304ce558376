"""What runs have written to records, so that an approval can tell their writes from other people's."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import delete, select
from sqlalchemy.ext.asyncio import AsyncConnection

from pausegate.interpreter.values import Json, JsonObject
from pausegate.records.contract import Change
from pausegate.runs.run import Run
from pausegate.store.prepared import putting
from pausegate.store.tables import own_writes

# Noted in place of a field when the record is deleted.
DELETION = ""


@dataclass(frozen=True)
class OwnWrite:
    value: Json
    # Else a flow that the family's writes set off has written it.
    is_direct: bool


async def note_writes(sql: AsyncConnection, run: Run, changes: Sequence[Change], fields: JsonObject) -> None:
    families = {root_id: False for *_, root_id in run.causes if root_id}
    if run.may_need_approval:
        families[run.root_id] = True
    rows = [
        {
            "root_id": root_id,
            "object_name": change.object_name,
            "record_id": change.record["id"],
            "field": field,
            "value": value,
            "is_direct": is_direct,
        }
        for root_id, is_direct in families.items()
        for change in changes
        for field, value in fields.items()
    ]
    await putting(own_writes).run(sql, *rows)


async def writes_of(
    sql: AsyncConnection, root_id: str, object_name: str, record_id: str
) -> dict[str, OwnWrite]:
    rows = await sql.execute(
        select(own_writes).filter_by(root_id=root_id, object_name=object_name, record_id=record_id)
    )
    return {row.field: OwnWrite(row.value, row.is_direct) for row in rows}


async def forget_writes(
    sql: AsyncConnection, root_id: str, object_name: str, record_id: str, fields: Sequence[str]
) -> None:
    rows = delete(own_writes).filter_by(root_id=root_id, object_name=object_name, record_id=record_id)
    await sql.execute(rows.where(own_writes.c.field.in_(fields)))
