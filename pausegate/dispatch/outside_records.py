"""Reads a record from where it lives. Approvals then check the copy, as they check a built-in record."""

import os
from collections.abc import Collection, Iterable
from typing import Any
from uuid import UUID

import msgspec
from sqlalchemy import BigInteger, Select, Text, Uuid, column, literal_column, select, table

from pausegate.connections.store import find_connection
from pausegate.dispatch.callees import attend, require_allowed
from pausegate.dispatch.credentials import CredentialsProblem, access_for, renew
from pausegate.dispatch.plans import make_plan
from pausegate.dispatch.refusals import read_refusal
from pausegate.dispatch.sender import Access
from pausegate.errors import ObjectNotFound, SetupError, SourceUnavailable, StoreUnavailable
from pausegate.interpreter import values
from pausegate.interpreter.expressions import ExpressionError, Scope, render_url
from pausegate.interpreter.failures import NodeFailure
from pausegate.interpreter.idempotency import value_at
from pausegate.interpreter.messages import HttpRequest, TemporalCall
from pausegate.interpreter.values import Json, JsonObject
from pausegate.records.contract import Actor
from pausegate.records.rows import MAX_RECORD_BYTES
from pausegate.records.sources import Source, keep_copy
from pausegate.runs.context import Context, now
from pausegate.runs.run import new_id
from pausegate.store.database import describe

READ_MS = 8000
_KEY_TYPES = {"text": (Text, str), "integer": (BigInteger, int), "uuid": (Uuid, UUID)}
_encode_row = msgspec.json.Encoder(decimal_format="number", enc_hook=str).encode


class _Unreadable(Exception):
    pass


async def reread(context: Context, records: Iterable[tuple[str, str]]) -> None:
    for object_name, record_id in records:
        await read_outside(context, object_name, record_id)


async def read_outside(context: Context, object_name: str, record_id: str) -> JsonObject | None:
    """None if there is no such record. Raises `SourceUnavailable` if that cannot be told."""
    began = now()
    try:
        async with context.database.read() as sql:
            shape = await context.records.shape(sql, Actor(None, is_system=True), object_name)
        if shape.source is None:
            raise _Unreadable("its object has no source any more")
        reader = {"sql": _from_table, "http": _from_connection, "activity": _from_activity}[shape.source.type]
        record: JsonObject | None = await reader(context, shape.source, record_id)
        if not isinstance(record, dict | None):
            raise _Unreadable("the answer is not an object")
        if record is not None and str(record.get(shape.source.key or "id", record_id)) != record_id:
            record = None  # "07" must not be a second name for 7, with approvals of its own
        if record is not None:
            record = kept_of(record, shape.fields, record_id)
            if len(values.encode(record)) > MAX_RECORD_BYTES:
                raise _Unreadable(
                    f"it has more than {MAX_RECORD_BYTES:,} bytes; declare the object's 'fields'"
                )
    except (
        _Unreadable,
        CredentialsProblem,
        NodeFailure,
        ExpressionError,
        ObjectNotFound,
        SetupError,
        values.BadValueError,
    ) as error:
        raise SourceUnavailable(f"Record '{record_id}' of '{object_name}' cannot be read: {error}") from None
    async with context.database.transaction() as sql:
        await keep_copy(sql, object_name, record_id, record, began)
    return record


def kept_of(record: JsonObject, fields: Collection[str] | None, record_id: str) -> JsonObject:
    return {name: value for name, value in record.items() if fields is None or name in fields} | {
        "id": record_id
    }


async def _from_table(context: Context, source: Source, record_id: str) -> Json:
    kind, convert = _KEY_TYPES[source.key_type or "text"]
    try:
        key = convert(record_id)
    except ValueError:
        return None
    if isinstance(key, int) and key.bit_length() > 63:
        return None
    schema, _, name = (source.table or "").rpartition(".")
    query: Select[Any] = (
        select(literal_column("*"))
        .select_from(table(name, schema=schema or None))
        .where(column(source.key or "id", kind) == key)
    )
    if source.url and not os.environ.get(source.url.env):
        raise _Unreadable(f"{source.url.env} is not set")
    database = context.database_at(os.environ[source.url.env]) if source.url else context.database
    try:
        async with database.read() as sql:
            rows = (await sql.execute(query.limit(2))).mappings().all()
    except StoreUnavailable as outage:
        raise _Unreadable(describe(outage.__cause__)) from None
    if len(rows) > 1:
        raise _Unreadable("several rows have this key")
    return values.parse(_encode_row({str(name): value for name, value in rows[0].items()})) if rows else None


async def _from_connection(context: Context, source: Source, record_id: str) -> Json:
    request = HttpRequest("GET", render_url(source.path, Scope({"id": record_id}, now())), {}, None, READ_MS)
    refused: Access | None = None
    while True:
        async with context.database.read() as sql:
            if not (stored := await find_connection(sql, source.connection or "")):
                raise _Unreadable(f"there is no connection '{source.connection}'")
        if (access := access_for(context.settings, stored, refused)) is None:
            await renew(context, stored)
            continue
        answer = await context.sender.send(
            make_plan(request, "", stored.connection).request, access, follows_redirects=False
        )
        if answer.status != 401 or refused:
            break
        refused = access
    if answer.status == 404:
        return None
    read_refusal(answer, stored, is_write=False)
    record = value_at(answer.response, source.record_path) if source.record_path else answer.response
    if answer.problem or record is None:
        raise _Unreadable(answer.problem or "the answer holds no record")
    return record


async def _from_activity(context: Context, source: Source, record_id: str) -> Json:
    call = TemporalCall("activity", source.name or "", source.task_queue or "", [record_id], READ_MS)
    require_allowed(context.settings, call)
    answer = await attend(context, call, new_id("pausegate-read"), "", may_start=True)
    if answer is None or answer.problem:
        raise _Unreadable(answer.problem if answer else f"no answer within {READ_MS} ms")
    return answer.response
