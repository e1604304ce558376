"""Sends a dispatch: claim the ledger row, make one attempt, record what is known.

Temporal cannot promise that two attempts never overlap, so each claims the row first. One that never
reported back counts as unknown, and its late answer is still recorded. Once any attempt is unknown,
only a 2xx settles the dispatch; until then it is parked, unless its method is safe to repeat.
"""

import asyncio
from datetime import timedelta

from pausegate.dispatch.ledger import UNSETTLED, DispatchRow, DispatchStatus, find_dispatch, mark
from pausegate.dispatch.sender import Attempt, Sender, Verdict
from pausegate.errors import StoreUnavailable
from pausegate.interpreter.messages import Event, EventKind, OpenPause, PauseKind
from pausegate.interpreter.nodes.http import READS
from pausegate.runs import inbox, pauses
from pausegate.runs.context import Context, Transaction, now
from pausegate.runs.inbox import Road
from pausegate.runs.lifecycle import settle
from pausegate.runs.pauses import PauseStatus
from pausegate.runs.run import Run, find_run, lock_run, save_run
from pausegate.store import tables

REPEATABLE = (*READS, "PUT", "DELETE")
MAX_ATTEMPTS = 4
FIRST_BACKOFF = timedelta(seconds=0.5)


class TryAgain(Exception):
    def __init__(self, after: timedelta) -> None:
        super().__init__("the dispatch will be attempted again")
        self.after = after


async def dispatch(context: Context, sender: Sender, run_id: str, dispatch_id: str) -> Event | None:
    """The event that settles the dispatch, or None if it is parked or was settled before."""
    async with context.transaction() as tx:
        run = await find_run(tx.sql, run_id, lock=True)
        row = run and await find_dispatch(tx, run_id, dispatch_id)
        if not run or not row or row.status not in (DispatchStatus.READY, DispatchStatus.SENDING):
            return None
        in_doubt = row.in_doubt
        if row.status == DispatchStatus.SENDING and row.request.method not in READS:
            in_doubt = True
            if not _may_repeat(run, row):
                await _park(tx, run, row, "the worker stopped before it recorded an answer")
                return None
        number = row.attempts + 1
        await mark(tx, row.id, DispatchStatus.SENDING, attempts=number, in_doubt=in_doubt, attempted_at=now())

    attempt = await sender.send(row.request)
    while True:
        try:
            return await _record(context, run_id, dispatch_id, number, attempt)
        except StoreUnavailable:
            await asyncio.sleep(1)  # the answer exists only here, so hold it until the store is back


async def _record(
    context: Context, run_id: str, dispatch_id: str, number: int, attempt: Attempt
) -> Event | None:
    async with context.transaction() as tx:
        run = await lock_run(tx.sql, run_id)
        row = await find_dispatch(tx, run_id, dispatch_id)
        if not row or row.status not in UNSETTLED:
            return None
        if attempt.verdict is Verdict.APPLIED:
            return await _succeed(tx, run, row, attempt)
        if row.status != DispatchStatus.SENDING or row.attempts != number:
            return None  # overtaken by a later attempt, or already counted as unknown
        problem = attempt.problem or "no answer"
        if attempt.verdict is Verdict.NOT_APPLIED and not row.in_doubt:
            failure = {"message": problem, "output": attempt.output}
            await mark(tx, row.id, DispatchStatus.FAILED, problem=problem, outcome=failure)
            return await _report(tx, run, inbox.new_event(EventKind.FAILURE, row.id, failure))
        if not _may_repeat(run, row):
            await _park(tx, run, row, problem)
            return None
        await mark(tx, row.id, DispatchStatus.READY, problem=problem, in_doubt=True)
    raise TryAgain(FIRST_BACKOFF * 2 ** (number - 1))


def _may_repeat(run: Run, row: DispatchRow) -> bool:
    return row.request.method in REPEATABLE and row.attempts < MAX_ATTEMPTS and not run.is_over


async def _succeed(tx: Transaction, run: Run, row: DispatchRow, attempt: Attempt) -> Event:
    await mark(tx, row.id, DispatchStatus.SUCCEEDED, problem=None, outcome=attempt.output)
    event = await _report(tx, run, inbox.new_event(EventKind.RESULT, row.id, attempt.output))
    if row.status == DispatchStatus.UNKNOWN:
        await pauses.move(tx, PauseStatus.CLOSED, tables.pauses.c.id == _pause_id(row))
        await settle(tx, run)
        await save_run(tx.sql, run)
    return event


async def _report(tx: Transaction, run: Run, event: Event) -> Event:
    await inbox.post(tx, run.id, event, Road.ACTIVITY_RESULT)
    return event


async def _park(tx: Transaction, run: Run, row: DispatchRow, problem: str) -> None:
    await mark(tx, row.id, DispatchStatus.UNKNOWN, problem=problem, in_doubt=True)
    if not run.is_over:
        detail = {
            "dispatchId": row.id,
            "problem": f"The {row.request.method} may have been applied: {problem}",
        }
        pause = OpenPause(_pause_id(row), row.node_id, PauseKind.UNKNOWN_OUTCOME, detail=detail)
        await pauses.open_pause(tx, run.id, pause)
        await settle(tx, run)
        await save_run(tx.sql, run)


def _pause_id(row: DispatchRow) -> str:
    return f"pause_{row.id.removeprefix('dsp_')}_{row.attempts}"
