"""The ways in which a dispatch ends or waits. Each is stored before the run hears of it."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from pausegate.dispatch.ledger import DispatchRow, DispatchStatus, change
from pausegate.dispatch.limits import refund
from pausegate.interpreter.expressions import as_text
from pausegate.interpreter.failures import FailureKind
from pausegate.interpreter.messages import Event, EventKind, OpenPause, PauseKind
from pausegate.interpreter.values import Json, JsonObject, timestamp
from pausegate.runs import inbox, pauses
from pausegate.runs.context import Transaction, now
from pausegate.runs.lifecycle import settle
from pausegate.runs.run import Run

# A longer wait is a pause, so that the run shows it, can be cancelled, and keeps no activity open.
LONGEST_SHORT_WAIT = timedelta(seconds=5)
LOG_LENGTH = 50


@dataclass(frozen=True)
class Later:
    after: timedelta


@dataclass(frozen=True)
class Entry:
    """A ledger row under its run's lock."""

    tx: Transaction
    run: Run
    row: DispatchRow
    # Whether an event reaches the workflow as the result of the activity that holds this entry.
    is_in_activity: bool = True

    def log(self, kind: str, **detail: Json) -> None:
        """The line is stored by the next change."""
        line = {"kind": kind, "at": timestamp(now())} | {
            key: value for key, value in detail.items() if value is not None
        }
        self.row.attempt_log = [*self.row.attempt_log, line][-LOG_LENGTH:]

    async def change(self, **values: Json) -> None:
        await change(self.tx, self.row, attempt_log=self.row.attempt_log, **values)

    async def succeed(self, output: JsonObject, downstream_id: Json = None) -> Event:
        text = None if downstream_id is None else as_text(downstream_id)[:500]
        event = inbox.new_event(
            EventKind.RESULT, self.row.id, output | ({"downstreamId": text} if self.row.is_write else {})
        )
        return await self._end(
            event,
            status=DispatchStatus.SUCCEEDED,
            problem=None,
            in_doubt=False,
            outcome_id=event.id,
            downstream_id=text,
        )

    async def fail(
        self, problem: str | None, kind: FailureKind = FailureKind.ERROR, output: JsonObject | None = None
    ) -> Event:
        """While it is in doubt, which only an operator can decide, a retry gets this same failure."""
        event = inbox.failure(self.row.id, problem or "no answer", kind, output)
        return await self._end(
            event,
            status=DispatchStatus.FAILED,
            problem=problem,
            outcome_id=event.id if self.row.in_doubt else None,
        )

    async def clear_doubt(self) -> None:
        await refund(self.tx.sql, self.row)
        await self.change(status=DispatchStatus.READY, in_doubt=False, lookups=0)

    async def park(self) -> None:
        await self.change(status=DispatchStatus.UNKNOWN)
        await self._pause(None)

    async def wait(
        self, until: datetime | None, problem: str | None = None, brake: str | None = None
    ) -> Later | None:
        """Without `until`, it is held until something releases it."""
        problem = problem or self.row.problem
        if until and (after := until - now()) <= LONGEST_SHORT_WAIT:
            await self.change(status=DispatchStatus.READY, problem=problem)
            return Later(max(after, timedelta(milliseconds=1)))
        await self.change(status=DispatchStatus.HELD, problem=problem, release_at=until, brake=brake)
        await self._pause(until)
        return None

    async def release(self) -> None:
        """Have the workflow start an activity for it."""
        await self.change(status=DispatchStatus.READY)
        await inbox.post(self.tx, self.run.id, inbox.new_event(EventKind.WAKE))
        await settle(self.tx, self.run)

    async def _end(self, event: Event, **values: Json) -> Event:
        was_waiting = self.row.status in (DispatchStatus.HELD, DispatchStatus.UNKNOWN)
        await self.change(**values)
        await inbox.post(self.tx, self.run.id, event, is_returned=self.is_in_activity)
        if was_waiting:
            await settle(self.tx, self.run)
        return event

    async def _pause(self, until: datetime | None) -> None:
        row = self.row
        if not self.run.is_over:
            is_unknown = row.in_doubt and not row.is_with_callee
            problem = f"The write may have been applied: {row.problem}" if is_unknown else row.problem
            detail = {"dispatchId": row.id, "problem": problem, "until": until and timestamp(until)}
            kind = PauseKind.UNKNOWN_OUTCOME if is_unknown else PauseKind.HELD
            await pauses.open_pause(
                self.tx, self.run, OpenPause(row.pause_id, row.node_id, "http", kind, detail=detail)
            )
            await settle(self.tx, self.run)
