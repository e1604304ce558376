"""The inbox: the only record of what has truly happened to a run.

A row commits together with whatever caused it, and is sent to Temporal until a checkpoint has
consumed it. So whatever a caller was told takes effect, even if the process dies on the next line.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import timedelta
from enum import Enum, StrEnum, auto

from sqlalchemy import case, null, select, update

from pausegate.interpreter.messages import Event, EventKind
from pausegate.interpreter.values import JsonObject, encode
from pausegate.runs.context import Transaction, now
from pausegate.runs.run import new_id
from pausegate.store.tables import inbox

EVENTS_PER_TURN = 200
# How long the process that wrote a row has to get it consumed before a relay sends it too.
HEAD_START = timedelta(seconds=4)


class RowStatus(StrEnum):
    PENDING = "pending"
    APPLIED = "applied"  # consumed; its caller waits for the run's next rest
    DONE = "done"


class Road(Enum):
    """How a new row reaches the workflow."""

    SIGNAL = auto()
    ACTIVITY_RESULT = auto()
    CHECKPOINT = auto()


@dataclass(frozen=True)
class RequestKey:
    """An `Idempotency-Key`, scoped to its caller and target, and the hash of the body it came with."""

    key: str
    body_hash: str


def new_event(kind: EventKind, target: str = "", data: JsonObject | None = None) -> Event:
    return Event(new_id("evt"), kind, target, data or {})


async def post(
    tx: Transaction,
    run_id: str,
    event: Event,
    road: Road,
    *,
    awaited: bool = False,
    request_key: RequestKey | None = None,
) -> None:
    """`awaited` keeps the run's next rest as the row's answer."""
    created_at = now()
    row = {
        "id": event.id,
        "run_id": run_id,
        "event": encode(event).decode(),
        "status": RowStatus.PENDING,
        "created_at": created_at,
        "deliver_at": None if road is Road.CHECKPOINT else created_at + HEAD_START,
        "awaited": awaited,
        "request_key": request_key and request_key.key,
        "request_hash": request_key and request_key.body_hash,
    }
    await tx.sql.execute(inbox.insert(), row)
    if road is Road.SIGNAL:
        tx.to_send.append((run_id, event))


async def has_row(tx: Transaction, event_id: str) -> bool:
    return await tx.sql.scalar(select(inbox.c.id).where(inbox.c.id == event_id)) is not None


async def pending(tx: Transaction, run_id: str) -> list[bytes]:
    query = select(inbox.c.event).filter_by(run_id=run_id, status=RowStatus.PENDING)
    oldest = query.order_by(inbox.c.created_at).limit(EVENTS_PER_TURN)
    return [event.encode() for event in await tx.sql.scalars(oldest)]


async def consume(tx: Transaction, run_id: str, events: Sequence[Event], delivered: Collection[str]) -> bool:
    """Consume all of `events` if each equals a pending row of this run, byte for byte; else none."""
    if not events:
        return True
    named = inbox.c.id.in_([event.id for event in events])
    query = select(inbox.c.event).where(named).filter_by(run_id=run_id, status=RowStatus.PENDING)
    if sorted(await tx.sql.scalars(query)) != sorted(encode(event).decode() for event in events):
        return False
    # A row that Temporal has not carried is still sent once: this checkpoint may come from a worker
    # that has lost its task, and the workflow must then wake to find that the run has moved.
    carried = [event.id for event in events if event.id in delivered or event.kind is EventKind.START]
    await tx.sql.execute(
        update(inbox)
        .where(named)
        .values(
            status=case((inbox.c.awaited, RowStatus.APPLIED), else_=RowStatus.DONE),
            deliver_at=case((inbox.c.id.in_(carried), null()), else_=inbox.c.deliver_at),
        )
    )
    return True


async def discard_pending(tx: Transaction, run_id: str) -> None:
    """For a run whose outcome is decided: nothing more can change it."""
    rows = update(inbox).filter_by(run_id=run_id, status=RowStatus.PENDING)
    await tx.sql.execute(rows.values(status=case((inbox.c.awaited, RowStatus.APPLIED), else_=RowStatus.DONE)))


async def answer(tx: Transaction, run_id: str, rest: JsonObject) -> None:
    """Give the run's rest to every caller that waits for it."""
    rows = update(inbox).filter_by(run_id=run_id, status=RowStatus.APPLIED)
    if (await tx.sql.execute(rows.values(status=RowStatus.DONE, answer=rest))).rowcount:
        tx.answered.add(run_id)
