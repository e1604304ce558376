"""Anyone in the namespace can schedule these, so each takes only the id of a row, and acts only on
the run whose workflow called it."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from msgspec import Raw
from temporalio import activity
from temporalio.common import RawValue
from temporalio.exceptions import ApplicationError, ApplicationErrorCategory

from pausegate.approvals.opening import open_request
from pausegate.dispatch.envelope import Envelope
from pausegate.dispatch.outcomes import Later
from pausegate.errors import StoreUnavailable
from pausegate.interpreter.messages import Event
from pausegate.interpreter.values import decode_as
from pausegate.runs.checkpoint import checkpoint
from pausegate.runs.context import Context, now
from pausegate.runs.turns import CHECKPOINT, DISPATCH, FIRE_DUE, OPEN_APPROVAL, TurnRequest, as_payload
from pausegate.triggers.ticks import fire_due

T = TypeVar("T")

HEARTBEAT_SECONDS = 2
_EXPECTED = ApplicationErrorCategory.BENIGN


class RunActivities:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._attempts: set[asyncio.Task[Event | Later | None]] = set()

    def all(self) -> list[Callable[..., Awaitable[Any]]]:
        return [self.checkpoint, self.open_approval, self.dispatch, self.fire_due]

    @activity.defn(name=CHECKPOINT)
    async def checkpoint(self, request: RawValue) -> RawValue:
        # A proposal is trusted, so it may come only from workflow code inside this very process.
        if not activity.info().is_local:
            raise ApplicationError("The checkpoint runs only as a local activity", non_retryable=True)
        with _retried():
            record = await checkpoint(self._context, _run_id(), decode_as(request.payload.data, TurnRequest))
        return as_payload(Raw(record), _run_id())

    @activity.defn(name=OPEN_APPROVAL)
    async def open_approval(self, pause_id: str) -> RawValue:
        with _retried():
            # Anything but null makes the workflow take another turn.
            return as_payload(await open_request(self._context, _run_id(), pause_id) or None)

    @activity.defn(name=DISPATCH)
    async def dispatch(self, dispatch_id: str) -> RawValue:
        # A task of its own: if Temporal gives up on this attempt, its answer must still be recorded.
        attempt = asyncio.create_task(Envelope(self._context, _run_id(), dispatch_id).deliver())
        self._attempts.add(attempt)
        attempt.add_done_callback(self._attempts.discard)
        with _retried():
            outcome = await _with_heartbeat(attempt)
        if isinstance(outcome, Later):
            raise ApplicationError(
                "It will be attempted again", next_retry_delay=outcome.after, category=_EXPECTED
            )
        return as_payload(outcome, _run_id())

    @activity.defn(name=FIRE_DUE)
    async def fire_due(self, flow_name: str) -> None:
        # By Temporal's clock too, or a worker that is a moment behind would find nothing due.
        moment = max(now(), activity.info().scheduled_time)
        with _retried():
            await _with_heartbeat(asyncio.create_task(fire_due(self._context, flow_name, moment)))


async def _with_heartbeat(task: asyncio.Task[T]) -> T:
    while not (await asyncio.wait([task], timeout=HEARTBEAT_SECONDS))[0]:
        activity.heartbeat()
    return task.result()


def _run_id() -> str:
    return activity.info().workflow_id or ""


@contextmanager
def _retried() -> Iterator[None]:
    try:
        yield
    except StoreUnavailable as outage:
        raise ApplicationError(outage.message, type=outage.reason, category=_EXPECTED) from None
