"""The log as a stream of CSV or JSON lines."""

import csv
import io
from collections.abc import AsyncIterator, Iterable
from datetime import UTC, datetime
from typing import Literal

from sqlalchemy import select

from pausegate.audit.log import HASHED, as_json
from pausegate.interpreter.values import Json, encode
from pausegate.store.batches import batches
from pausegate.store.database import Database
from pausegate.store.tables import audit

_FORMULA_STARTS = tuple("=+-@\t\r\n\uff1d\uff0b\uff0d\uff20")
Format = Literal["csv", "jsonl"]


async def export(
    database: Database, kind: Format, since: datetime | None, until: datetime | None
) -> AsyncIterator[bytes]:
    """Oldest first, from `since` up to but not including `until`. A time without an offset is in UTC."""
    query = select(audit)
    if since:
        query = query.where(audit.c.created_at >= since.replace(tzinfo=since.tzinfo or UTC))
    if until:
        query = query.where(audit.c.created_at < until.replace(tzinfo=until.tzinfo or UTC))
    # The mark makes a spreadsheet read the file as UTF-8.
    header = "\ufeff".encode() + _csv([[*HASHED, "hash"]]) if kind == "csv" else b""
    async for rows in batches(database.read, query, [audit.c.created_at, audit.c.chain, audit.c.number]):
        entries = list(map(as_json, rows))
        if kind == "csv":
            yield header + _csv(map(_cell, entry.values()) for entry in entries)
            header = b""
        else:
            yield b"".join(encode(entry) + b"\n" for entry in entries)


def _csv(rows: Iterable[Iterable[Json]]) -> bytes:
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_ALL).writerows(rows)
    return text.getvalue().encode()


def _cell(value: Json) -> Json:
    if isinstance(value, str) and value.lstrip(" ").startswith(_FORMULA_STARTS):
        return "'" + value  # else a spreadsheet would run it
    return encode(value).decode() if isinstance(value, dict) else value
