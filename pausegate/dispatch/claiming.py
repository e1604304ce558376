"""Decides a dispatch's next step, and claims its row if that step is an attempt.

Once any attempt may have been applied, it is sent again only where that is safe: inside the receiver's
key window, by a method that can be repeated, or after a lookup or an operator has said that it was not.
"""

from dataclasses import dataclass
from datetime import datetime, timedelta

import msgspec

from pausegate.approvals.clearance import approved_elsewhere, check_clearance, has_drifted
from pausegate.connections.store import find_connection
from pausegate.dispatch.brakes import braking
from pausegate.dispatch.callees import execution_id, require_allowed
from pausegate.dispatch.credentials import CredentialsProblem, access_for
from pausegate.dispatch.ledger import DispatchRow, DispatchStatus, as_asked
from pausegate.dispatch.limits import spend
from pausegate.dispatch.outcomes import Entry, Later
from pausegate.dispatch.plans import Plan, account_of, is_same_origin, make_plan
from pausegate.dispatch.sender import Access
from pausegate.dispatch.steps import Attend, Look, Renew, Reread, Send, Work
from pausegate.interpreter.draft import plain
from pausegate.interpreter.failures import NodeFailure
from pausegate.interpreter.messages import Dispatch, Event, HttpRequest, RecordRead, ScriptCall, TemporalCall
from pausegate.runs.context import now

REPEATABLE = ("PUT", "DELETE")
# Of a request in doubt that no window covers, and of a read or script whose worker keeps dying.
MAX_ATTEMPTS = 4
MAX_LOOKUPS = 8
MAX_FAILURES = 10


# Long after its claim, an attempt that Temporal does not know may be one that it has forgotten.
START_WITHIN = timedelta(minutes=30)

Step = Work | Later | Event | None


@dataclass
class Notes:
    """What this worker has learnt since it took the dispatch."""

    # Credentials that the receiver has turned down.
    refused: Access | None = None
    # Whether the step just before was to read the records that live elsewhere.
    has_reread: bool = False


async def next_step(entry: Entry, notes: Notes) -> Step:
    row = entry.row
    if row.status == DispatchStatus.SENDING:
        problem = "the worker stopped before it recorded an answer"
        entry.log("attempt", number=row.attempts, verdict="unknown", problem=problem, isSilent=True)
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
        return await _prepare(entry, notes)
    except CredentialsProblem as problem:
        return await hold_for_credentials(entry, problem)
    except NodeFailure as failure:
        return await entry.fail(str(failure), failure.kind)


async def hold_for_credentials(entry: Entry, problem: CredentialsProblem) -> Later | None:
    until = now() + timedelta(seconds=30) if problem.may_pass else None
    return await entry.wait(until, f"The connection '{entry.row.connection}' cannot sign in: {problem}")


async def _prepare(entry: Entry, notes: Notes) -> Step:
    match entry.row.request:
        case ScriptCall() | RecordRead() as request:
            return Send(entry.row.attempts + 1, request, await _claim(entry, None))
        case TemporalCall() as call:
            return await _prepare_callee(entry, call, notes)
        case request:
            return await _prepare_request(entry, request, notes)


async def _obstacle(entry: Entry, notes: Notes) -> tuple[Step] | None:
    """What to do in place of a write that may not start now."""
    tx, run, row = entry.tx, entry.run, entry.row
    if brake := await braking(tx, run, row.connection):
        return (
            await entry.wait(None, f"The brake on {brake.target} holds it: {brake.reason}", brake.target),
        )
    if row.in_doubt and not isinstance(row.request, TemporalCall):
        return None
    if not notes.has_reread and (records := await approved_elsewhere(tx, run)):
        return (Reread(records),)
    if row.in_doubt:
        # Any error of a callee is a doubt, and most mean that nothing was done yet.
        if not await has_drifted(tx, run, row.node_id):
            return None
        await entry.change(problem=f"{row.problem}; its record has changed since, so it is not tried again")
        await entry.park()
        return (None,)
    if stop := await check_clearance(tx, run, row.node_id, row.unapproved):
        return (await entry.fail(stop.failure.message, stop.failure.kind) if stop.failure else None,)
    return None


async def _prepare_callee(entry: Entry, call: TemporalCall, notes: Notes) -> Step:
    row = entry.row
    if row.is_with_callee:
        may_start = not row.is_withdrawn and now() < (row.attempted_at or now()) + START_WITHIN
        return Attend(row.attempts, call, execution_id(row.key, row.attempts), may_start)
    if row.in_doubt and not (call.is_idempotent and row.recent_attempts < MAX_FAILURES):
        await entry.park()
        return None
    require_allowed(entry.tx.context.settings, call)
    if obstacle := await _obstacle(entry, notes):
        return obstacle[0]
    if await _may_be_forgotten(entry, None):
        return Later(timedelta(milliseconds=1))
    await _claim(entry, None)
    # In doubt from now on, since it runs whether or not this worker lives.
    await entry.change(status=DispatchStatus.READY, in_doubt=True, plan={"wasInDoubt": row.in_doubt})
    return Attend(row.attempts, call, execution_id(row.key, row.attempts), may_start=True)


async def _prepare_request(entry: Entry, request: HttpRequest, notes: Notes) -> Step:
    tx, row = entry.tx, entry.row
    stored = await find_connection(tx.sql, row.connection) if row.connection else None
    if row.connection and not stored:
        raise CredentialsProblem("there is no such connection")
    connection = stored.connection if stored else None
    plan = msgspec.convert(row.plan, Plan) if row.in_doubt else make_plan(request, row.key, connection)
    if connection and not (
        is_same_origin(plan.request.url, connection.base_url) and plan.account == account_of(connection)
    ):
        raise CredentialsProblem("its address or account has changed since the write was first sent")

    is_repeat = row.in_doubt and may_repeat(row, plan)
    must_look = row.in_doubt and not is_repeat and plan.lookup is not None and row.lookups < MAX_LOOKUPS
    is_blind = row.in_doubt and not (is_repeat or must_look)
    if is_blind and not (
        plan.resends_blindly and row.recent_attempts < MAX_ATTEMPTS and not row.is_withdrawn
    ):
        await entry.park()
        return None
    if row.is_write and not must_look and (obstacle := await _obstacle(entry, notes)):
        return obstacle[0]

    access = Access()
    if stored:
        if (found := access_for(tx.context.settings, stored, notes.refused)) is None:
            return Renew(stored)
        access = found
    if must_look:
        return Look(row.attempts, now(), plan, access, stored)
    if await _may_be_forgotten(entry, plan):
        return Later(timedelta(milliseconds=1))
    if connection and (over := await spend(tx.sql, connection, row, plan.request, is_blind)):
        return await entry.wait(over.until, over.problem)
    return Send(
        row.attempts + 1,
        plan,
        await _claim(entry, plan, is_repeat=is_repeat, is_blind=is_blind),
        access,
        stored,
    )


async def _may_be_forgotten(entry: Entry, plan: Plan | None) -> bool:
    """Count it, once for each restore, as attempted in the time that a restored database has lost."""
    row, root = entry.row, await entry.tx.runs.get(entry.run.root_id)
    is_counted = any(line.get("forgetting") == root.times_forgotten for line in row.attempt_log)
    if not ((since := root.forgot_from) and row.is_write) or row.in_doubt or is_counted:
        return False
    problem, first = (
        "it may have been sent in the time that the database has lost",
        row.first_attempted_at or since,
    )
    await _claim(entry, plan)
    entry.log(
        "attempt", number=row.attempts, verdict="unknown", problem=problem, forgetting=root.times_forgotten
    )
    await entry.change(
        status=DispatchStatus.READY,
        in_doubt=True,
        problem=problem,
        first_attempted_at=min(first, since),
        lookups=int(plan is None),
    )
    return True


def may_repeat(row: DispatchRow, plan: Plan) -> bool:
    """Whoever declares a window or a lookup says that the method alone is no promise."""
    assert row.first_attempted_at is not None
    if window_end := plan.window_end(row.first_attempted_at):
        return now() < window_end
    return plan.request.method in REPEATABLE and plan.lookup is None and row.recent_attempts < MAX_ATTEMPTS


async def _claim(
    entry: Entry, plan: Plan | None, *, is_repeat: bool = False, is_blind: bool = False
) -> datetime:
    """Returns the moment after which the attempt may send nothing."""
    row, moment = entry.row, now()
    first = row.first_attempted_at or moment
    deadline = moment + timedelta(milliseconds=row.request.timeout_ms)
    if is_repeat and plan:
        deadline = min(deadline, plan.window_end(first) or deadline)
    await entry.change(
        status=DispatchStatus.SENDING,
        plan=plain(plan),
        attempts=row.attempts + 1,
        first_attempted_at=first,
        attempted_at=moment,
        lookups=0,
        possible_duplicate=row.possible_duplicate or is_blind,
    )
    return deadline
