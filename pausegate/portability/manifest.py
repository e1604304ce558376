"""The export's format: one JSON Lines file for each part. docs/export.md describes it."""

import base64
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from sqlalchemy import Column, LargeBinary, Table

from pausegate.interpreter.schema import Strict
from pausegate.interpreter.values import Json, JsonObject, decode, encode, timestamp
from pausegate.store import tables
from pausegate.store.tables.columns import Moment

MANIFEST = "manifest.json"
RECEIPTS = "receipts"


class File(Strict):
    lines: int
    sha256: str


class Manifest(Strict):
    kind: Literal["pausegate-export"]
    format: Literal[1]
    exported_at: str
    files: dict[str, File]


@dataclass(frozen=True)
class Part:
    table: Table
    left_out: tuple[str, ...] = ()
    # Columns that hold JSON as plain text.
    documents: tuple[str, ...] = ()
    # How many lines are read or written at once.
    batch: int = 500

    @property
    def columns(self) -> list[Column[Any]]:
        return [column for column in self.table.c if column.name not in self.left_out]

    def line_of(self, row: Mapping[Any, Any]) -> JsonObject:
        return {column.name: self._written(column, row[column.name]) for column in self.columns}

    def row_of(self, line: JsonObject) -> JsonObject:
        return {column.name: self._read(column, line[column.name]) for column in self.columns}

    def _written(self, column: Column[Any], value: Any) -> Json:
        if isinstance(value, datetime):
            return timestamp(value, "microseconds")
        if isinstance(value, bytes):
            return base64.b64encode(value).decode()
        return decode(value) if column.name in self.documents else value

    def _read(self, column: Column[Any], value: Json) -> Any:
        if value is not None and isinstance(column.type, Moment):
            return datetime.fromisoformat(value)
        if isinstance(column.type, LargeBinary):
            return base64.b64decode(value)
        return encode(value).decode() if column.name in self.documents else value


# In the order in which they are imported.
PARTS = {
    "flow_revisions": Part(tables.flow_revisions, documents=("definition",), batch=20),
    "flows": Part(tables.flows),
    "users": Part(tables.users, left_out=("unsettled_since",)),
    "memberships": Part(tables.memberships),
    "group_places": Part(tables.group_places),
    "group_members": Part(tables.group_members),
    "scim_groups": Part(tables.scim_groups),
    "delegations": Part(tables.delegations),
    "connections": Part(tables.connections, left_out=("secrets", "tokens", "renewing_until")),
    "brakes": Part(tables.brakes),
    "objects": Part(tables.objects),
    "records": Part(tables.records, left_out=("serial", "size"), documents=("body",), batch=100),
    "attachments": Part(tables.attachments, batch=1),
    "public_keys": Part(tables.public_keys),
    "audit": Part(tables.audit),
    "audit_heads": Part(tables.audit_heads),
    RECEIPTS: Part(tables.receipts, batch=20),
}
