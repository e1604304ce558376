"""Standing in for someone who is away. Between its dates, the delegate may act from their seats."""

from collections.abc import Collection
from datetime import datetime

from pydantic import Field
from sqlalchemy import ColumnElement, bindparam, delete, select
from sqlalchemy.ext.asyncio import AsyncConnection

from pausegate.audit.log import note_change
from pausegate.directory.callers import Caller
from pausegate.errors import NotFound, PermissionDenied, ValidationFailed
from pausegate.runs.context import Context, now
from pausegate.runs.run import new_id
from pausegate.store.prepared import Prepared, among
from pausegate.store.tables import delegations
from pausegate.views import SnakeView, Timestamp

_rows = delegations.c
_IN_FORCE = (_rows.starts_at <= bindparam("now")) & (_rows.ends_at > bindparam("now"))
_AWAY = Prepared(select(_rows.from_id).where(among(_rows.to_id, "users"), _IN_FORCE))
_STANDING_IN = Prepared(select(_rows.to_id).where(among(_rows.from_id, "users"), _IN_FORCE))


class Delegation(SnakeView):
    id: str
    from_id: str = Field(alias="from")
    to_id: str = Field(alias="to")
    starts_at: Timestamp
    ends_at: Timestamp
    reason: str | None = None


async def delegate(
    context: Context,
    caller: Caller,
    away: str,
    to: str,
    starts_at: datetime,
    ends_at: datetime,
    reason: str | None,
) -> Delegation:
    if away != caller.id and not caller.is_admin:
        raise PermissionDenied("Only an admin may name someone else's delegate")
    if ends_at <= max(starts_at, now()):
        raise ValidationFailed("endsAt must be in the future, and after startsAt")
    row = {
        "id": new_id("dlg"),
        "from_id": away,
        "to_id": to,
        "starts_at": starts_at,
        "ends_at": ends_at,
        "reason": reason,
    }
    async with context.database.transaction() as sql:
        if len(await context.directory.audience(sql, [f"user:{away}", f"user:{to}"])) != 2:
            raise ValidationFailed(f"'{away}' and '{to}' must be two active users")
        await sql.execute(delegations.insert(), row)
        made = Delegation.model_validate(row)
        await note_change(sql, "directory", "delegate", caller.id, delegation=made.as_json())
    return made


async def end_delegation(context: Context, caller: Caller, delegation_id: str) -> None:
    async with context.database.transaction() as sql:
        if not (
            await sql.execute(delete(delegations).where(_rows.id == delegation_id, *_concerning(caller)))
        ).rowcount:
            raise NotFound(f"There is no delegation '{delegation_id}'")
        await note_change(sql, "directory", "end_delegation", caller.id, delegation_id=delegation_id)


async def list_delegations(context: Context, caller: Caller) -> list[Delegation]:
    """Those that have not ended."""
    query = select(delegations).where(_rows.ends_at > now(), *_concerning(caller)).order_by(_rows.starts_at)
    async with context.database.read() as sql:
        return [Delegation.model_validate(dict(row)) for row in (await sql.execute(query)).mappings()]


async def delegators_of(sql: AsyncConnection, *user_ids: str) -> list[str]:
    """For whom they stand in now. A delegate's own delegate does not."""
    return await _AWAY.column(sql, users=user_ids, now=now())


async def delegates_of(sql: AsyncConnection, user_ids: Collection[str]) -> list[str]:
    return await _STANDING_IN.column(sql, users=list(user_ids), now=now())


def _concerning(caller: Caller) -> list[ColumnElement[bool]]:
    return [] if caller.is_admin else [(_rows.from_id == caller.id) | (_rows.to_id == caller.id)]
