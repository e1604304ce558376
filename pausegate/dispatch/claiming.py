"""Decides a dispatch's next step, and claims its row if that step is an attempt.

Once any attempt may have been applied, it is sent again only where that is safe: inside the receiver's
key window, by a method that can be repeated, or after a lookup or an operator has said that it was not.
"""

from dataclasses import dataclass
from datetime import datetime, timedelta

import msgspec

from pausegate.approvals.clearance import check_clearance
from pausegate.connections.store import Stored, find_connection
from pausegate.dispatch.brakes import braking
from pausegate.dispatch.credentials import CredentialsProblem, access_for
from pausegate.dispatch.ledger import DispatchRow, DispatchStatus, as_asked
from pausegate.dispatch.limits import spend
from pausegate.dispatch.outcomes import Entry, Later
from pausegate.dispatch.plans import Plan, is_same_origin, make_plan
from pausegate.dispatch.sender import Access
from pausegate.interpreter.draft import plain
from pausegate.interpreter.failures import NodeFailure
from pausegate.interpreter.messages import Dispatch, Event, ScriptCall
from pausegate.runs.context import now

REPEATABLE = ("PUT", "DELETE")
# Of a request in doubt that no window covers, and of a read or script whose worker keeps dying.
MAX_ATTEMPTS = 4
MAX_LOOKUPS = 8


@dataclass(frozen=True)
class Send:
    number: int
    request: Plan | ScriptCall
    deadline: datetime
    access: Access
    stored: Stored | None = None


@dataclass(frozen=True)
class Look:
    after_attempt: int
    started_at: datetime
    plan: Plan
    access: Access
    stored: Stored | None


@dataclass(frozen=True)
class Renew:
    stored: Stored


Step = Send | Look | Renew | Later | Event | None


async def next_step(entry: Entry, refused: Access | None) -> Step:
    """`refused` are credentials that the receiver has just turned down."""
    row = entry.row
    if row.status == DispatchStatus.SENDING:
        problem = "the worker stopped before it recorded an answer"
        entry.logged("attempt", number=row.attempts, verdict="unknown", problem=problem, isSilent=True)
        await entry.change(status=DispatchStatus.READY, in_doubt=row.is_write, problem=problem)
        if not row.is_write and row.recent_attempts >= MAX_ATTEMPTS:
            return await entry.fail(problem)
    if row.in_doubt and entry.run.is_over:
        await entry.park()
        return None
    if not row.in_doubt:
        if row.is_withdrawn:
            return await entry.fail("closed before it was sent")
        if row.replacement:
            await entry.change(**as_asked(msgspec.convert(row.replacement, Dispatch)))
    if row.not_before and row.not_before > now():
        return await entry.wait(row.not_before)
    try:
        return await _prepare(entry, refused)
    except CredentialsProblem as problem:
        return await hold_for_credentials(entry, problem)
    except NodeFailure as failure:
        return await entry.fail(str(failure), failure.kind)


async def hold_for_credentials(entry: Entry, problem: CredentialsProblem) -> Later | None:
    until = now() + timedelta(seconds=30) if problem.may_pass else None
    return await entry.wait(until, f"The connection '{entry.row.connection}' cannot sign in: {problem}")


async def _prepare(entry: Entry, refused: Access | None) -> Step:
    tx, row = entry.tx, entry.row
    if isinstance(row.request, ScriptCall):
        return await _claim(entry, row.request, Access())
    stored = await find_connection(tx.sql, row.connection) if row.connection else None
    if row.connection and not stored:
        raise CredentialsProblem("there is no such connection")
    connection = stored.connection if stored else None
    plan = msgspec.convert(row.plan, Plan) if row.in_doubt else make_plan(row.request, row.key, connection)
    if connection and not is_same_origin(plan.request.url, connection.base_url):
        raise CredentialsProblem("its baseUrl has changed since the write was first sent")

    is_repeat = row.in_doubt and may_repeat(row, plan)
    must_look = row.in_doubt and not is_repeat and plan.lookup is not None and row.lookups < MAX_LOOKUPS
    is_blind = row.in_doubt and not (is_repeat or must_look)
    if is_blind and not (
        plan.resends_blindly and row.recent_attempts < MAX_ATTEMPTS and not row.is_withdrawn
    ):
        await entry.park()
        return None
    if row.is_write and not must_look and (brake := await braking(tx, entry.run, row.connection)):
        return await entry.wait(None, brake)
    if (
        row.is_write
        and not row.in_doubt
        and (stop := await check_clearance(tx, entry.run, row.node_id, row.unapproved))
    ):
        return await entry.fail(stop.failure.message, stop.failure.kind) if stop.failure else None

    access = Access()
    if stored:
        if (found := access_for(tx.context.settings, stored, refused)) is None:
            return Renew(stored)
        access = found
    if must_look:
        return Look(row.attempts, now(), plan, access, stored)
    if connection and (over := await spend(tx.sql, connection, row, plan.request, is_repeat)):
        return await entry.wait(over.until, over.problem)
    return await _claim(entry, plan, access, stored, is_repeat=is_repeat, is_blind=is_blind)


def may_repeat(row: DispatchRow, plan: Plan) -> bool:
    """Whoever declares a window or a lookup says that the method alone is no promise."""
    assert row.first_attempted_at is not None
    if window_end := plan.window_end(row.first_attempted_at):
        return now() < window_end
    return plan.request.method in REPEATABLE and plan.lookup is None and row.recent_attempts < MAX_ATTEMPTS


async def _claim(
    entry: Entry,
    request: Plan | ScriptCall,
    access: Access,
    stored: Stored | None = None,
    *,
    is_repeat: bool = False,
    is_blind: bool = False,
) -> Send:
    row, moment = entry.row, now()
    first = row.first_attempted_at or moment
    deadline = moment + timedelta(milliseconds=row.request.timeout_ms)
    if is_repeat and isinstance(request, Plan):
        deadline = min(deadline, request.window_end(first) or deadline)
    await entry.change(
        status=DispatchStatus.SENDING,
        plan=plain(request) if isinstance(request, Plan) else None,
        attempts=row.attempts + 1,
        first_attempted_at=first,
        attempted_at=moment,
        lookups=0,
        possible_duplicate=row.possible_duplicate or is_blind,
    )
    return Send(row.attempts, request, deadline, access, stored)
