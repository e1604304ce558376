"""The kill switch. While a brake is on, no write under it starts, and its runs hold."""

import re

from sqlalchemy import delete, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from pausegate.audit.log import note_change
from pausegate.connections.store import find_connection
from pausegate.dispatch.ledger import DispatchStatus
from pausegate.errors import NotFound, ValidationFailed
from pausegate.flows.catalog import require_known
from pausegate.runs.context import Transaction, now
from pausegate.runs.run import Run
from pausegate.store.database import upsert
from pausegate.store.prepared import Prepared, among
from pausegate.store.tables import brakes, dispatches
from pausegate.views import Timestamp, View

# The lock makes a lift wait until the write is marked as held, so that it is released too.
_ANY_OF = Prepared(
    select(brakes).where(among(brakes.c.target, "targets")).with_for_update(read=True).limit(1)
)


class Brake(View):
    target: str
    reason: str
    set_by: str
    set_at: Timestamp


async def set_brake(sql: AsyncConnection, target: str, reason: str, *, by: str) -> Brake:
    """A name that is mistyped is refused, since it would stop nothing."""
    kind, _, name = target.partition(":")
    if not re.fullmatch(r"all|(flow|connection):.+", target):
        raise ValidationFailed("A brake's target is all, flow:<name> or connection:<name>")
    if kind == "flow":
        await require_known(sql, name)
    if kind == "connection" and not await find_connection(sql, name):
        raise NotFound(f"There is no connection '{name}'")
    row = {"target": target, "reason": reason, "set_by": by, "set_at": now()}
    await sql.execute(upsert(sql, brakes), row)
    await note_change(sql, "brakes", "set_brake", by, target=target, comment=reason)
    return Brake.model_validate(row)


async def lift_brake(sql: AsyncConnection, target: str, *, by: str) -> None:
    if not (await sql.execute(delete(brakes).filter_by(target=target))).rowcount:
        raise NotFound(f"No brake is on for '{target}'")
    await note_change(sql, "brakes", "lift_brake", by, target=target)
    held = update(dispatches).filter_by(status=DispatchStatus.HELD, brake=target)
    await sql.execute(held.values(release_at=now()))


async def list_brakes(sql: AsyncConnection) -> list[Brake]:
    return [
        Brake.model_validate(dict(row))
        for row in (await sql.execute(select(brakes).order_by(brakes.c.target))).mappings()
    ]


async def braking(tx: Transaction, run: Run, connection: str | None) -> Brake | None:
    """A flow's brake covers its children."""
    flows = [f"flow:{each.flow_name}" for each in await tx.runs.line_of(run)]
    row = await _ANY_OF.first(tx.sql, targets=["all", f"connection:{connection or ''}", *flows])
    return Brake.model_validate(row) if row else None
