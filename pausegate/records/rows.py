"""Writes a record's row together with the rows of its values."""

from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager

from more_itertools import sliced
from sqlalchemy import bindparam, delete, update
from sqlalchemy.exc import IntegrityError
from sqlalchemy.ext.asyncio import AsyncConnection

from pausegate.errors import DuplicateRecord, PayloadTooLarge
from pausegate.interpreter.values import Json, JsonObject, encode
from pausegate.records.contract import Shape
from pausegate.records.encoding import digest, folded, sortable
from pausegate.store.prepared import Prepared, adding
from pausegate.store.tables import record_values, records

MAX_FIELDS = 500
MAX_RECORD_BYTES = 256 * 1024
MAX_BYTES_AT_ONCE = 24 * 1024 * 1024
MAX_VALUES_WRITTEN = 200_000
# Keeps each statement far from its time limit.
_BATCH = 1_000


_REPLACE_BODY = Prepared(update(records).where(records.c.serial == bindparam("record")))
_CLEAR_VALUE = Prepared(delete(record_values).filter_by(record=bindparam("record"), field=bindparam("field")))
_ADD = Prepared(lambda insert: insert(records).on_conflict_do_nothing().returning(records.c.serial))


async def insert_record(sql: AsyncConnection, shape: Shape, record: JsonObject) -> None:
    row = {"object": shape.name, "id": record["id"], **_body(record)}
    async with _keeping_unique(sql, shape, record):
        serial = await _ADD.value(sql, **row)
        if serial is None:
            raise DuplicateRecord(f"'{shape.name}' already has a record with the id '{record['id']}'")
        await _insert_values(sql, shape, [serial], record)


async def rewrite_records(
    sql: AsyncConnection, shape: Shape, by_serial: Mapping[int, JsonObject], written: JsonObject
) -> None:
    """Store records that are locked, and that differ from their rows only in the `written` fields."""
    if len(by_serial) * len(written) > MAX_VALUES_WRITTEN:
        raise PayloadTooLarge(f"One update may set at most {MAX_VALUES_WRITTEN:,} values")
    bodies, size = [], 0
    for serial, record in by_serial.items():
        bodies.append({"record": serial, **_body(record)})
        size += bodies[-1]["size"]
        check_total_size(size)
    async with _keeping_unique(sql, shape, written):
        for batch in sliced(bodies, _BATCH):
            await _REPLACE_BODY.run(sql, *batch)
        for batch in sliced(
            [{"record": serial, "field": field} for serial in by_serial for field in written], _BATCH
        ):
            await _CLEAR_VALUE.run(sql, *batch)
        await _insert_values(sql, shape, list(by_serial), written)


async def delete_records(sql: AsyncConnection, serials: Sequence[int]) -> None:
    for batch in sliced(serials, _BATCH):
        await sql.execute(delete(records).where(records.c.serial.in_(batch)))


def check_total_size(size: int) -> None:
    if size > MAX_BYTES_AT_ONCE:
        raise PayloadTooLarge(f"The records add up to more than {MAX_BYTES_AT_ONCE:,} bytes; take fewer")


def _body(record: JsonObject) -> JsonObject:
    body = encode(record)
    if len(record) > MAX_FIELDS or len(body) > MAX_RECORD_BYTES:
        raise PayloadTooLarge(f"A record may have at most {MAX_FIELDS} fields and {MAX_RECORD_BYTES:,} bytes")
    return {"body": body.decode(), "size": len(body)}


async def _insert_values(sql: AsyncConnection, shape: Shape, serials: list[int], fields: JsonObject) -> None:
    rows = [_value_row(shape, field, value) for field, value in fields.items() if value is not None]
    for batch in sliced([{"record": serial, **row} for serial in serials for row in rows], _BATCH):
        await adding(record_values).run(sql, *batch)


def _value_row(shape: Shape, field: str, value: Json) -> JsonObject:
    stored = sortable(value)
    has_case = isinstance(value, str) and value != value.casefold()
    return {
        "object": shape.name,
        "field": field,
        "value": stored,
        "digest": digest(stored),
        "folded": folded(value) if has_case else None,
        "is_unique": field in shape.unique,
    }


@asynccontextmanager
async def _keeping_unique(sql: AsyncConnection, shape: Shape, written: JsonObject) -> AsyncIterator[None]:
    """The index settles races. A savepoint, taken only where it can object, undoes the loser's write."""
    claimed = [field for field in shape.unique if written.get(field) is not None]
    if not claimed:
        yield
        return
    try:
        async with sql.begin_nested():
            yield
    except IntegrityError:
        listed = " or ".join(f"'{field}'" for field in claimed)
        raise DuplicateRecord(f"Two records of '{shape.name}' may not have the same {listed}") from None
