"""Sends inbox rows again until a checkpoint has consumed them. Any number of relays may run."""

import asyncio
import logging
from datetime import timedelta

from sqlalchemy import bindparam, select, update

from pausegate.interpreter.messages import Event, EventKind
from pausegate.interpreter.values import decode_as
from pausegate.runs.context import Context, now
from pausegate.runs.courier import Delivery
from pausegate.runs.inbox import HEAD_START, RowStatus
from pausegate.store.chores import poll
from pausegate.store.tables import inbox

logger = logging.getLogger(__name__)

BATCH = 100
IDLE_SECONDS = 1
SHORTEST_BACKOFF = timedelta(seconds=15)
LONGEST_BACKOFF = timedelta(hours=1)


async def relay(context: Context) -> None:
    """Runs until cancelled."""
    await poll(lambda: _send_due_rows(context), BATCH, IDLE_SECONDS)


async def _send_due_rows(context: Context) -> int:
    due = select(inbox.c.id).where(inbox.c.deliver_at <= now()).order_by(inbox.c.deliver_at).limit(BATCH)
    async with context.database.read() as sql:
        if await sql.scalar(due.limit(1)) is None:
            return 0
    async with context.database.transaction() as sql:
        lease = update(inbox).where(inbox.c.id.in_(due.with_for_update(skip_locked=True)))
        rows = (await sql.execute(lease.values(deliver_at=now() + HEAD_START).returning(inbox))).all()

    events = [decode_as(row.event, Event) for row in rows]
    deliveries = [context.courier.send(row.run_id, event) for row, event in zip(rows, events, strict=True)]
    reached = []
    for row, event, delivery in zip(rows, events, await asyncio.gather(*deliveries), strict=True):
        if delivery is Delivery.UNREACHABLE:
            continue
        # Each wait is as long as the row is old, so a long outage adds few signals to a history.
        next_at = now() + min(max(now() - row.created_at, SHORTEST_BACKOFF), LONGEST_BACKOFF)
        is_moot = delivery is Delivery.NO_WORKFLOW and event.kind is EventKind.CANCEL
        is_pending = row.status == RowStatus.PENDING and not is_moot
        reached.append({"row": row.id, "next_at": next_at if is_pending else None})
        if is_pending and delivery is Delivery.NO_WORKFLOW:
            logger.warning(
                "Temporal has no running workflow or namespace for it", extra={"run_id": row.run_id}
            )

    for change in reached:
        # One at a time: holding several rows at once could deadlock with a checkpoint.
        async with context.database.transaction() as sql:
            still_due = (inbox.c.id == bindparam("row")) & inbox.c.deliver_at.is_not(None)
            await sql.execute(update(inbox).where(still_due).values(deliver_at=bindparam("next_at")), change)
    return len(reached)
