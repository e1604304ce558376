"""The built-in record store."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import Executable, Result, bindparam, func, select
from sqlalchemy.ext.asyncio import AsyncConnection

from pausegate.errors import FilterTooSlow, LivesElsewhere, PayloadTooLarge, ValidationFailed
from pausegate.interpreter.values import JsonObject, decode, timestamp
from pausegate.records import rows
from pausegate.records.access import admit
from pausegate.records.checks import check_query, checked_fields, checked_filter
from pausegate.records.contract import MAX_ROWS_WRITTEN, Actor, Change, Guard, Query, Right, Shape
from pausegate.records.selection import Selection, ordering
from pausegate.records.sources import declaration_of
from pausegate.store.prepared import Prepared
from pausegate.store.tables import records
from pausegate.store.time_limit import execute_within

# Below the limit of any statement, which stands for an outage.
SEARCH_SECONDS = 10

_LOCK_ONE = Prepared(
    select(records.c.serial, records.c.body)
    .filter_by(object=bindparam("object"), id=bindparam("record"))
    .with_for_update()
)


@dataclass(frozen=True)
class SqlRecordStore:
    """With `open_objects`, every user may read and write any object that is not declared."""

    open_objects: bool = False

    async def shape(self, sql: AsyncConnection, actor: Actor, object_name: str, *rights: Right) -> Shape:
        return await admit(sql, actor, object_name, *rights, open_objects=self.open_objects)

    async def _own_shape(self, sql: AsyncConnection, actor: Actor, object_name: str, *rights: Right) -> Shape:
        if (shape := await self.shape(sql, actor, object_name, *rights)).source:
            raise LivesElsewhere(
                f"Records of '{object_name}' live in another system, and can only be read by id"
            )
        return shape

    async def find(
        self, sql: AsyncConnection, actor: Actor, object_name: str, query: Query
    ) -> list[JsonObject]:
        shape = await self._own_shape(sql, actor, object_name, "read")
        check_query(shape, query)
        selection = _selection(sql, shape, query.where)
        matches = select(records.c.body).where(selection.clause())
        page = matches.order_by(*ordering(query.order)).limit(query.limit).offset(query.offset)
        if query.limit * rows.MAX_RECORD_BYTES > rows.MAX_BYTES_AT_ONCE:
            sizes = page.with_only_columns(records.c.size).subquery()
            total = await _search(sql, selection, select(func.sum(sizes.c.size)))
            rows.check_total_size(total.scalar() or 0)
        found = map(decode, (await _search(sql, selection, page)).scalars())
        if query.fields is None:
            return list(found)
        wanted = {"id", *query.fields}
        return [{name: value for name, value in record.items() if name in wanted} for record in found]

    async def count(self, sql: AsyncConnection, actor: Actor, object_name: str, where: JsonObject) -> int:
        shape = await self._own_shape(sql, actor, object_name, "read")
        selection = _selection(sql, shape, where)
        counting = select(func.count()).select_from(records).where(selection.clause())
        return (await _search(sql, selection, counting)).scalar() or 0

    async def create(
        self, sql: AsyncConnection, actor: Actor, object_name: str, fields: JsonObject
    ) -> Change:
        shape = await self._own_shape(sql, actor, object_name, "write")
        given = checked_fields(shape, fields)
        record_id, now = given.pop("id", None) or f"rec_{secrets.token_hex(12)}", _now()
        record = {"id": record_id, **given, "created_at": now, "updated_at": now, "created_by": actor.user_id}
        await rows.insert_record(sql, shape, record)
        return Change(object_name, "create", record, None)

    # An update or delete shows its caller the whole record, so it takes the right to read as well.

    async def update(
        self,
        sql: AsyncConnection,
        actor: Actor,
        object_name: str,
        where: JsonObject,
        fields: JsonObject,
        guard: Guard | None = None,
    ) -> list[Change]:
        shape = await self._own_shape(sql, actor, object_name, "write", "read")
        given = checked_fields(shape, fields)
        before = await _lock(sql, _selection(sql, shape, where))
        if guard and before:
            await guard(object_name, [record["id"] for record in before.values()])
        record_id = given.pop("id", None)
        if record_id and any(record["id"] != record_id for record in before.values()):
            raise ValidationFailed("A record's id cannot be changed")
        written = {**given, "updated_at": _now()}
        after = {serial: record | written for serial, record in before.items()}
        await rows.rewrite_records(sql, shape, after, written)
        return [Change(object_name, "update", after[serial], before[serial]) for serial in before]

    async def delete(
        self,
        sql: AsyncConnection,
        actor: Actor,
        object_name: str,
        where: JsonObject,
        guard: Guard | None = None,
    ) -> list[Change]:
        shape = await self._own_shape(sql, actor, object_name, "write", "read")
        removed = await _lock(sql, _selection(sql, shape, where))
        if guard and removed:
            await guard(object_name, [record["id"] for record in removed.values()])
        await rows.delete_records(sql, list(removed))
        return [Change(object_name, "delete", record, record) for record in removed.values()]

    async def with_declared_fields(
        self, sql: AsyncConnection, object_name: str, record: JsonObject
    ) -> JsonObject:
        declared = (await declaration_of(sql, object_name)).get("fields", ())
        return record | {name: None for name in declared if name not in record}

    async def expanded(
        self, sql: AsyncConnection, actor: Actor, object_name: str, record: JsonObject, lookups: Sequence[str]
    ) -> JsonObject:
        targets = (await declaration_of(sql, object_name)).get("lookups", {})
        for field in lookups:
            if field not in targets:
                raise ValidationFailed(f"'{field}' is not among the declared lookups of '{object_name}'")
            if isinstance(target_id := record.get(field), str):
                found = await self.find(sql, actor, targets[field], Query({"id": target_id}, limit=1))
                record = record | {field: next(iter(found), None)}
        return record

    async def hold(self, sql: AsyncConnection, object_name: str, record_id: str) -> JsonObject | None:
        row = await _LOCK_ONE.first(sql, object=object_name, record=record_id)
        return None if row is None else decode(row["body"])


def _now() -> str:
    return timestamp(datetime.now(UTC))


def _selection(sql: AsyncConnection, shape: Shape, where: JsonObject) -> Selection:
    return Selection(shape.name, checked_filter(shape, where), sql.dialect.name == "sqlite")


async def _search(sql: AsyncConnection, selection: Selection, query: Executable) -> Result[Any]:
    if selection.only_id is not None:
        return await sql.execute(query)
    if (result := await execute_within(sql, query, SEARCH_SECONDS)) is None:
        raise FilterTooSlow(
            f"Searching '{selection.object_name}' took more than {SEARCH_SECONDS} s; "
            "start the filter with an equality or a range that few records meet"
        )
    return result


async def _lock(sql: AsyncConnection, selection: Selection) -> dict[int, JsonObject]:
    """The matching records by serial. All writers lock in that order, so two of them cannot deadlock."""
    if selection.only_id is not None:
        found = await _LOCK_ONE.rows(sql, object=selection.object_name, record=selection.only_id)
        return {row["serial"]: decode(row["body"]) for row in found}

    matches = select(records.c.serial, records.c.body).where(selection.clause()).order_by(records.c.serial)
    sizes = matches.with_only_columns(records.c.serial, records.c.size).limit(MAX_ROWS_WRITTEN + 1)
    locked = (await _search(sql, selection, sizes.with_for_update())).all()
    if len(locked) > MAX_ROWS_WRITTEN:
        raise PayloadTooLarge(f"One write may change at most {MAX_ROWS_WRITTEN:,} records; narrow the filter")
    rows.check_total_size(sum(row.size for row in locked))
    # After waiting for a lock, PostgreSQL still judges by the values that it saw before. So ask again.
    again = matches.where(records.c.serial.in_([row.serial for row in locked]))
    still_matching = await _search(sql, selection, again)
    return {row.serial: decode(row.body) for row in still_matching}
