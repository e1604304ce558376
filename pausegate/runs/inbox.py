"""The inbox: the only record of what has truly happened to a run.

A row commits together with whatever caused it, and is sent to Temporal until a checkpoint has
consumed it. So whatever a caller was told takes effect, even if the process dies on the next line.
Consumed rows stay: they are the stored outcomes that a retry gets back.
"""

from collections.abc import Awaitable, Callable, Collection, Sequence
from dataclasses import dataclass
from datetime import timedelta
from enum import StrEnum
from typing import Any

from msgspec.structs import replace
from sqlalchemy import bindparam, func, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from pausegate.interpreter.draft import plain
from pausegate.interpreter.failures import Failure, FailureKind
from pausegate.interpreter.messages import Event, EventKind
from pausegate.interpreter.values import JsonObject, decode_as, encode
from pausegate.runs.context import Transaction, now
from pausegate.runs.run import new_id
from pausegate.runs.tracing import current_trace
from pausegate.store.prepared import Prepared, adding, among, changing
from pausegate.store.tables import inbox

EVENTS_PER_TURN = 200
# How long the process that wrote a row has to get it consumed before a relay sends it too.
HEAD_START = timedelta(seconds=4)


class RowStatus(StrEnum):
    HELD = "held"  # a signal that came before its wait
    REFUSED = "refused"  # a held signal that its wait would not take
    PENDING = "pending"
    CONSUMED = "consumed"
    UNDONE = "undone"  # a failure, or a pause's answer, that a repair took back


IS_UNAPPLIED = inbox.c.deliver_at.is_not(None) & (inbox.c.status == RowStatus.PENDING)

_IS_PENDING = (inbox.c.run_id == bindparam("run")) & (inbox.c.status == RowStatus.PENDING)
_EVENT = Prepared(select(inbox.c.event).filter_by(id=bindparam("row")))
_OLDEST = Prepared(
    select(inbox.c.event).where(_IS_PENDING).order_by(inbox.c.created_at).limit(EVENTS_PER_TURN)
)
_NAMED = Prepared(select(inbox.c.event).where(_IS_PENDING, among(inbox.c.id, "ids")))
_DISCARD = Prepared(update(inbox).where(_IS_PENDING).values(status=RowStatus.CONSUMED))
_WAITERS = Prepared(select(inbox.c.id).filter_by(answer_from=bindparam("run")))


@dataclass(frozen=True)
class RequestKey:
    """An `Idempotency-Key`, scoped to its caller and target, and the hash of the body it came with."""

    key: str
    body_hash: str


@dataclass(frozen=True)
class Waiter:
    """A caller who is to be answered with the next rest of `run_id`, once the row is consumed."""

    run_id: str
    request_key: RequestKey | None = None


def new_event(kind: EventKind, target: str = "", data: JsonObject | None = None) -> Event:
    return Event(new_id("evt"), kind, target, data or {})


def failure(
    target: str, message: str, kind: FailureKind = FailureKind.ERROR, output: JsonObject | None = None
) -> Event:
    return new_event(EventKind.FAILURE, target, plain(Failure(message, kind, output)))


def row_of(run_id: str, event: Event, status: RowStatus) -> dict[str, Any]:
    return {
        "id": event.id,
        "run_id": run_id,
        "event": encode(event).decode(),
        "kind": event.kind,
        "target": event.target,
        "status": status,
        "created_at": now(),
    }


async def add_row(
    tx: Transaction, run_id: str, event: Event, status: RowStatus, key: RequestKey | None, **columns: Any
) -> None:
    keyed = {"request_key": key and key.key, "request_hash": key and key.body_hash}
    await adding(inbox).run(tx.sql, row_of(run_id, event, status) | keyed | columns)


async def post(
    tx: Transaction, run_id: str, event: Event, waiter: Waiter | None = None, *, is_returned: bool = False
) -> None:
    """The event reaches the workflow by the checkpoint under way, by a signal, or as an activity's result."""
    deliver_at = None if run_id == tx.checkpointing else now() + HEAD_START
    key, answer_from = (waiter.request_key, waiter.run_id) if waiter else (None, None)
    await add_row(tx, run_id, event, RowStatus.PENDING, key, deliver_at=deliver_at, answer_from=answer_from)
    if deliver_at and not is_returned:
        if trace := current_trace():
            (await tx.runs.get(run_id)).trace = trace
        tx.to_send.append((run_id, event))


async def report(tx: Transaction, run_id: str, workflow_id: str) -> None:
    """Tell a team's workflow that the run is over. A relay does so once more, in case this process dies."""
    event = new_event(EventKind.REPORT, data={"workflowId": workflow_id})
    await add_row(tx, run_id, event, RowStatus.CONSUMED, None, deliver_at=now() + HEAD_START)
    tx.to_send.append((run_id, event))


async def find_event(sql: AsyncConnection, event_id: str) -> Event | None:
    stored = await _EVENT.value(sql, row=event_id)
    return None if stored is None else decode_as(stored, Event)


async def replay(tx: Transaction, run_id: str, event_id: str) -> bool:
    """Post a stored outcome again. False if there is none."""
    if stored := await find_event(tx.sql, event_id):
        await post(tx, run_id, replace(stored, id=new_id("evt"), replayed=True))
    return stored is not None


async def pending(tx: Transaction, run_id: str) -> list[bytes]:
    return [event.encode() for event in await _OLDEST.column(tx.sql, run=run_id)]


async def consume(tx: Transaction, run_id: str, events: Sequence[Event], delivered: Collection[str]) -> bool:
    """Consume all of `events` if each equals a pending row of this run; else none."""
    if not events:
        return True
    stored = await _NAMED.column(tx.sql, run=run_id, ids=[event.id for event in events])
    # Both sides are written anew, since reading changes how a few numbers are spelt: -0 becomes 0.
    if sorted(map(_respelt, stored)) != sorted(_respelt(encode(event)) for event in events):
        return False
    # A row that Temporal has not carried is still sent once: this checkpoint may come from a worker
    # that has lost its task, and the workflow must then wake to find that the run has moved.
    carried = [event.id for event in events if event.id in delivered or event.kind is EventKind.START]
    consumed = {"status": RowStatus.CONSUMED}
    await changing(inbox).run(tx.sql, *({"row": row, **consumed, "deliver_at": None} for row in carried))
    await changing(inbox).run(
        tx.sql, *({"row": event.id, **consumed} for event in events if event.id not in carried)
    )
    return True


def _respelt(event: bytes | str) -> bytes:
    return encode(decode_as(event, Event))


async def discard_pending(tx: Transaction, run_id: str) -> None:
    """For a run whose outcome is decided: nothing more can change it."""
    await _DISCARD.run(tx.sql, {"run": run_id})


async def undo_failures(tx: Transaction, run_id: str, targets: Collection[str]) -> None:
    """Of effects that are asked for again, so that no rerun takes them for their outcome."""
    failed = select(inbox.c.id, inbox.c.target).filter_by(run_id=run_id, kind=EventKind.FAILURE)
    undone = [row.id for row in await tx.sql.execute(failed) if row.target in targets]
    await changing(inbox).run(tx.sql, *({"row": row, "status": RowStatus.UNDONE} for row in undone))


async def undo_since(tx: Transaction, run_id: str, pause_id: str, *, is_reopened: bool) -> None:
    """For a run that goes back to that pause: each later failure and, if it opens again, its own answer."""
    ended_at = await tx.sql.scalar(
        select(func.max(inbox.c.created_at)).filter_by(run_id=run_id, target=pause_id)
    )
    undone = (inbox.c.kind == EventKind.FAILURE) & (inbox.c.created_at >= ended_at)
    if is_reopened:
        undone |= inbox.c.target == pause_id
    await tx.sql.execute(update(inbox).filter_by(run_id=run_id).where(undone).values(status=RowStatus.UNDONE))


async def answer(tx: Transaction, run_id: str, rest: Callable[[], Awaitable[JsonObject]]) -> None:
    """Give the run's rest to every caller that waits for it."""
    if ids := await _WAITERS.column(tx.sql, run=run_id):
        answered = {"answer": await rest(), "answer_from": None}
        await changing(inbox).run(tx.sql, *({"row": row, **answered} for row in ids))
        tx.answered.add(run_id)
