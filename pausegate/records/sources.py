"""Objects whose records live in a team's own system, and the copy of each that was last read."""

from datetime import datetime
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator
from sqlalchemy import bindparam, select
from sqlalchemy.ext.asyncio import AsyncConnection

from pausegate.connections.definition import Secret
from pausegate.interpreter.idempotency import DottedPath
from pausegate.interpreter.schema import Name, Strict, reject_unless_keys
from pausegate.interpreter.values import JsonObject
from pausegate.store.database import insert
from pausegate.store.prepared import Prepared
from pausegate.store.tables import objects, record_copies

_DECLARATION = Prepared(select(objects.c.declaration).filter_by(name=bindparam("object")))
# For each type: the keys that it needs, and those that it may have.
_KEYS = {
    "sql": ({"table"}, {"key", "keyType", "url"}),
    "http": ({"connection", "path"}, {"key", "recordPath"}),
    "activity": ({"name", "taskQueue"}, {"key"}),
}


class Source(Strict):
    type: Literal["sql", "http", "activity"]
    table: Name | None = None
    key: Name | None = None
    key_type: Literal["text", "integer", "uuid"] | None = None
    url: Secret | None = None
    connection: Name | None = None
    path: Annotated[str, Field(pattern=r"^/[^{}]*\{id\}[^{}]*$")] | None = None
    record_path: DottedPath | None = None
    name: Name | None = None
    task_queue: Name | None = None

    @model_validator(mode="after")
    def _keys_fit_type(self) -> Self:
        reject_unless_keys(self, self.type, *_KEYS[self.type])
        return self


async def keep_copy(
    sql: AsyncConnection, object_name: str, record_id: str, record: JsonObject | None, read_from: datetime
) -> None:
    """A read that began earlier never replaces one that began later."""
    read = {"body": record, "read_from": read_from}
    row = insert(sql, record_copies).values(object=object_name, id=record_id, **read)
    await sql.execute(
        row.on_conflict_do_update(
            index_elements=["object", "id"], set_=read, where=record_copies.c.read_from <= read_from
        )
    )


async def held_copy(sql: AsyncConnection, object_name: str, record_id: str) -> JsonObject | None:
    query = select(record_copies.c.body).filter_by(object=object_name, id=record_id)
    body: JsonObject | None = await sql.scalar(query.with_for_update())
    return body


async def lives_elsewhere(sql: AsyncConnection, object_name: str) -> bool:
    return bool((await declaration_of(sql, object_name)).get("source"))


async def declaration_of(sql: AsyncConnection, object_name: str) -> JsonObject:
    return await _DECLARATION.value(sql, object=object_name) or {}
