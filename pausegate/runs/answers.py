"""Answering a caller at the run's next rest, and answering a repeat in the same way."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

from sqlalchemy import bindparam, func, select
from sqlalchemy.exc import IntegrityError

from pausegate.errors import IdempotencyKeyReused, PausegateError, StoreUnavailable
from pausegate.interpreter.values import Json, fingerprint
from pausegate.runs.context import Context, Transaction
from pausegate.runs.courier import Delivery
from pausegate.runs.inbox import RequestKey
from pausegate.runs.rest import Rest
from pausegate.runs.run import Run, RunStatus
from pausegate.store.prepared import Prepared
from pausegate.store.tables import inbox, runs

_ANSWER = Prepared(select(inbox.c.answer).filter_by(id=bindparam("row")))
_ACCEPTED = Prepared(
    select(runs.c.id, runs.c.flow_name, inbox.c.id.label("event_id"), inbox.c.request_hash)
    .join_from(inbox, runs, runs.c.id == func.coalesce(inbox.c.answer_from, inbox.c.run_id))
    .where(inbox.c.request_key == bindparam("key"))
)


@dataclass(frozen=True)
class Ticket:
    """Work that has been accepted. `delivery` is this process's own attempt to tell Temporal."""

    run_id: str
    flow_name: str
    event_id: str
    delivery: Awaitable[Delivery] | None = None

    @classmethod
    def after(cls, tx: Transaction, run: Run, event_id: str) -> Self:
        """Once `tx` has committed."""
        return cls(run.id, run.flow_name, event_id, tx.deliveries.get(event_id))


def request_key(key: str | None, scope: list[str], body: Json) -> RequestKey | None:
    return None if key is None else RequestKey(fingerprint([*scope, key]), fingerprint(body))


async def once(
    context: Context, key: RequestKey | None, attempt: Callable[[], Awaitable[Ticket | None]]
) -> Ticket | None:
    """Run `attempt` unless this key has been accepted before, or is accepted in the meantime."""
    if key is None:
        return await attempt()
    try:
        return await _earlier(context, key) or await attempt()
    except (PausegateError, IntegrityError):
        if ticket := await _earlier(context, key):
            return ticket
        raise


async def _earlier(context: Context, key: RequestKey) -> Ticket | None:
    async with context.database.read() as sql:
        row = await _ACCEPTED.first(sql, key=key.key)
    if row and row["request_hash"] != key.body_hash:
        raise IdempotencyKeyReused("This Idempotency-Key was first sent with another body")
    return Ticket(row["id"], row["flow_name"], row["event_id"]) if row else None


async def next_rest(context: Context, ticket: Ticket) -> Rest:
    """The first rest after the ticket's event, or the status `running` if that is not soon."""
    deadline = asyncio.get_running_loop().time() + context.settings.answer_seconds
    # The work is accepted whatever happens now, so an outage must not read as a refusal.
    with context.notices.watch(ticket.run_id) as notice, suppress(StoreUnavailable):
        if ticket.delivery is None:
            notice.set()
        elif await asyncio.shield(ticket.delivery) is not Delivery.ACCEPTED:
            deadline = 0
        while True:
            left = deadline - asyncio.get_running_loop().time()
            with suppress(TimeoutError):
                await asyncio.wait_for(notice.wait(), min(left, context.notices.recheck_seconds))
            notice.clear()
            async with context.database.read() as sql:
                if answer := await _ANSWER.value(sql, row=ticket.event_id):
                    return Rest.model_validate(answer)
            if left <= 0:
                break
    return still_running(ticket)


def still_running(ticket: Ticket) -> Rest:
    return Rest(run_id=ticket.run_id, flow_name=ticket.flow_name, status=RunStatus.RUNNING, duration_ms=0)
