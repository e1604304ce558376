"""Appending to the audit log. A row commits in the same transaction as what it records.

Each family of runs has a chain of its own, so approvals never queue behind each other. Changes to the
installation have one for each topic.
"""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any, Literal

from sqlalchemy import bindparam, update
from sqlalchemy.ext.asyncio import AsyncConnection

from pausegate.interpreter.values import Json, JsonObject, content_hash, timestamp
from pausegate.store.prepared import Prepared, adding
from pausegate.store.tables import audit, audit_heads

Topic = Literal["flows", "directory", "objects", "keys", "connections", "brakes", "installation"]
HASHED = tuple(column.name for column in audit.c if column.name != "hash")

_NEXT = Prepared(
    lambda insert: (
        insert(audit_heads)
        .on_conflict_do_update(index_elements=["chain"], set_={"number": audit_heads.c.number + 1})
        .returning(audit_heads.c.number, audit_heads.c.hash)
    )
)
_CLOSE = Prepared(update(audit_heads).filter_by(chain=bindparam("named")))


async def append(
    sql: AsyncConnection,
    chain: str,
    action: str,
    actor_id: str | None,
    *,
    run_id: str | None = None,
    request_id: str | None = None,
    comment: str | None = None,
    **detail: Json,
) -> None:
    [head] = await _NEXT.rows(sql, chain=chain, number=1, hash="")
    row = {
        "chain": chain,
        "number": head["number"],
        "created_at": datetime.now(UTC),
        "action": action,
        "actor_id": actor_id,
        "run_id": run_id,
        "request_id": request_id,
        "comment": comment,
        "detail": {key: value for key, value in detail.items() if value is not None},
        "previous_hash": head["hash"],
    }
    row["hash"] = hash_of(row)
    await adding(audit).run(sql, row)
    await _CLOSE.run(sql, {"named": chain, "hash": row["hash"]})


async def note_change(sql: AsyncConnection, topic: Topic, action: str, actor_id: str, **detail: Json) -> None:
    await append(sql, topic, action, actor_id, **detail)


def hash_of(row: Mapping[Any, Any]) -> str:
    return content_hash(_hashed_part(row))


def as_json(row: Mapping[Any, Any]) -> JsonObject:
    """Anyone can check it: `hash` is the SHA-256 of the canonical JSON of the rest."""
    return _hashed_part(row) | {"hash": row["hash"]}


def _hashed_part(row: Mapping[Any, Any]) -> JsonObject:
    moment = timestamp(row["created_at"], "microseconds")
    return {name: row[name] for name in HASHED} | {"created_at": moment}
