"""Sends a dispatch: claim the ledger row, make one attempt, record what is known.

Temporal cannot promise that two attempts never overlap, so each claims the row first. One that never
reported back counts as unknown, and its late answer is still recorded. Once any attempt is unknown,
only a 2xx settles the dispatch; until then it is parked, unless its method is safe to repeat.
"""

import asyncio
from collections.abc import Awaitable, Callable
from datetime import timedelta

from pausegate.approvals.clearance import check_clearance
from pausegate.dispatch.ledger import (
    MAX_ATTEMPTS,
    UNSETTLED,
    DispatchRow,
    DispatchStatus,
    find_dispatch,
    mark,
)
from pausegate.dispatch.sender import Attempt, Verdict
from pausegate.errors import StoreUnavailable
from pausegate.interpreter.failures import FailureKind
from pausegate.interpreter.messages import Event, EventKind, HttpRequest, OpenPause, PauseKind, ScriptCall
from pausegate.runs import inbox, pauses
from pausegate.runs.context import Context, Transaction, now
from pausegate.runs.lifecycle import settle
from pausegate.runs.pauses import PauseStatus
from pausegate.runs.run import Run
from pausegate.store import tables

REPEATABLE = ("PUT", "DELETE")
FIRST_BACKOFF = timedelta(seconds=0.5)
MAX_PROBLEM_LENGTH = 2000

Send = Callable[[HttpRequest | ScriptCall], Awaitable[Attempt]]


class TryAgain(Exception):
    def __init__(self, after: timedelta) -> None:
        super().__init__("the dispatch will be attempted again")
        self.after = after


async def dispatch(context: Context, send: Send, run_id: str, dispatch_id: str) -> Event | None:
    """The event that settles the dispatch, or None if it is parked or was settled before."""
    async with context.transaction() as tx:
        run = await tx.runs.find(run_id)
        row = run and await find_dispatch(tx, run_id, dispatch_id)
        if not run or not row or row.status not in (DispatchStatus.READY, DispatchStatus.SENDING):
            return None
        in_doubt = row.in_doubt
        if row.status == DispatchStatus.SENDING:
            in_doubt, problem = row.request.is_write, "the worker stopped before it recorded an answer"
            if in_doubt and not _may_repeat(run, row):
                return await _park(tx, run, row, problem)
            if not row.attempts_left:
                return await _fail(tx, run, row, Attempt(problem=problem))
        if (
            row.request.is_write
            and not in_doubt
            and (stop := await check_clearance(tx, run, row.node_id, row.unapproved))
        ):
            return (
                await _fail(tx, run, row, Attempt(problem=stop.failure.message), stop.failure.kind)
                if stop.failure
                else None
            )
        number = row.attempts + 1
        await mark(tx, row.id, DispatchStatus.SENDING, attempts=number, in_doubt=in_doubt, attempted_at=now())

    attempt = await send(row.request)
    if attempt.problem:
        attempt.problem = (
            attempt.problem[:MAX_PROBLEM_LENGTH].replace("\0", "").encode(errors="replace").decode()
        )
    while True:
        try:
            return await _record(context, run_id, dispatch_id, number, attempt)
        except StoreUnavailable:
            await asyncio.sleep(1)  # the answer exists only here, so hold it until the store is back


async def _record(
    context: Context, run_id: str, dispatch_id: str, number: int, attempt: Attempt
) -> Event | None:
    async with context.transaction() as tx:
        run = await tx.runs.get(run_id)
        row = await find_dispatch(tx, run_id, dispatch_id)
        if not row or row.status not in UNSETTLED:
            return None
        if attempt.verdict is Verdict.APPLIED:
            return await _succeed(tx, run, row, attempt)
        if row.status != DispatchStatus.SENDING or row.attempts != number:
            return None  # overtaken by a later attempt, or already counted as unknown
        in_doubt = row.in_doubt or attempt.verdict is Verdict.UNKNOWN
        if in_doubt and not _may_repeat(run, row):
            return await _park(tx, run, row, attempt.problem)
        if not in_doubt and not _is_worth_retrying(run, row, attempt):
            return await _fail(tx, run, row, attempt)
        await mark(tx, row.id, DispatchStatus.READY, problem=attempt.problem, in_doubt=in_doubt)
    raise TryAgain(FIRST_BACKOFF * 2 ** (MAX_ATTEMPTS - row.attempts_left - 1))


def _may_repeat(run: Run, row: DispatchRow) -> bool:
    is_repeatable = isinstance(row.request, HttpRequest) and row.request.method in REPEATABLE
    return is_repeatable and row.attempts_left > 0 and not run.is_over


def _is_worth_retrying(run: Run, row: DispatchRow, attempt: Attempt) -> bool:
    """For an attempt that was surely not applied."""
    status = attempt.output and attempt.output["status"]
    may_pass = not status or status in (408, 429) or status >= 500
    is_durable = isinstance(row.request, HttpRequest) and row.request.durable
    return is_durable and may_pass and row.attempts_left > 0 and not run.ending


async def _succeed(tx: Transaction, run: Run, row: DispatchRow, attempt: Attempt) -> Event:
    event = inbox.new_event(EventKind.RESULT, row.id, attempt.output)
    await mark(
        tx,
        row.id,
        DispatchStatus.SUCCEEDED,
        problem=None,
        outcome_id=event.id,
        downstream_id=_downstream_id(attempt),
    )
    await inbox.post(tx, run.id, event, is_returned=True)
    if row.status == DispatchStatus.UNKNOWN:
        await pauses.move(tx, PauseStatus.CLOSED, tables.pauses.c.id == _pause_id(row))
        await settle(tx, run)
    return event


async def _fail(
    tx: Transaction, run: Run, row: DispatchRow, attempt: Attempt, kind: FailureKind = FailureKind.ERROR
) -> Event:
    event = inbox.failure(row.id, attempt.problem or "no answer", kind, output=attempt.output)
    await mark(tx, row.id, DispatchStatus.FAILED, problem=attempt.problem)
    await inbox.post(tx, run.id, event, is_returned=True)
    return event


async def _park(tx: Transaction, run: Run, row: DispatchRow, problem: str | None) -> Event | None:
    await mark(tx, row.id, DispatchStatus.UNKNOWN, problem=problem, in_doubt=True)
    if not run.is_over:
        detail = {"dispatchId": row.id, "problem": f"The write may have been applied: {problem}"}
        await pauses.open_pause(
            tx, run, OpenPause(_pause_id(row), row.node_id, "http", PauseKind.UNKNOWN_OUTCOME, detail=detail)
        )
        await settle(tx, run)
    return None


def _pause_id(row: DispatchRow) -> str:
    return f"pause_{row.id.removeprefix('dsp_')}_{row.attempts}"


def _downstream_id(attempt: Attempt) -> str | None:
    response = (attempt.output or {}).get("response")
    return (
        str(response["id"])
        if isinstance(response, dict) and isinstance(response.get("id"), str | int)
        else None
    )
