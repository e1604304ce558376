"""What a pending request means for its record. Whoever asks holds the record's own row lock."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Select, select
from sqlalchemy.ext.asyncio import AsyncConnection

from pausegate.approvals.requests import Status
from pausegate.errors import RecordLocked
from pausegate.store.tables import approval_requests

_requests = approval_requests.c


def pending_on(object_name: str, record_ids: Sequence[str], other_than_root: str | None) -> Select[Any, Any]:
    """A run and its children count as one: they may hold several requests, and write the record."""
    query = select(_requests.id, _requests.record_id).where(
        _requests.object_name == object_name,
        _requests.record_id.in_(record_ids),
        _requests.status == Status.PENDING,
    )
    return query if other_than_root is None else query.where(_requests.root_id != other_than_root)


async def require_unlocked(
    sql: AsyncConnection, object_name: str, record_ids: Sequence[str], writer_root: str | None
) -> None:
    locking = pending_on(object_name, record_ids, writer_root).where(_requests.lock_record)
    if lock := (await sql.execute(locking.limit(1))).first():
        raise RecordLocked(
            f"Record '{lock.record_id}' of '{object_name}' is locked while its approval is pending"
        )
