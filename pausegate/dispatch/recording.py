"""Records what an attempt or a lookup has shown. A late answer is recorded too."""

from datetime import datetime, timedelta

from pausegate.connections.store import Stored, find_connection
from pausegate.dispatch.claiming import MAX_FAILURES, MAX_LOOKUPS, REPEATABLE, hold_for_credentials
from pausegate.dispatch.credentials import CredentialsProblem
from pausegate.dispatch.ledger import UNSETTLED, DispatchStatus
from pausegate.dispatch.limits import refund
from pausegate.dispatch.outcomes import Entry, Later
from pausegate.dispatch.plans import Plan
from pausegate.dispatch.refusals import read_refusal
from pausegate.dispatch.sender import Attempt, Verdict
from pausegate.dispatch.steps import Attend, Look, Send
from pausegate.interpreter.idempotency import value_at
from pausegate.interpreter.messages import Event
from pausegate.interpreter.values import Json
from pausegate.runs.context import now

FIRST_BACKOFF_SECONDS = 0.5
LONGEST_BACKOFF_SECONDS = 600


class GoOn:
    """The row is ready for its next step."""


Recorded = Event | Later | GoOn | None


async def record_attempt(entry: Entry, sent: Send, attempt: Attempt, may_renew: bool) -> Recorded:
    row, plan = entry.row, sent.request if isinstance(sent.request, Plan) else None
    read_refusal(attempt, sent.stored, row.is_write)
    entry.log(
        "attempt", number=sent.number, verdict=attempt.verdict, status=attempt.status, problem=attempt.problem
    )
    is_latest = row.status == DispatchStatus.SENDING and row.attempts == sent.number
    if attempt.verdict is Verdict.APPLIED:
        # It was given up for lost, and something else was done in its place.
        is_surprise = row.is_write and not (
            is_latest or row.in_doubt or row.status == DispatchStatus.SUCCEEDED
        )
        if is_surprise or row.status not in UNSETTLED:
            await entry.change(possible_duplicate=row.possible_duplicate or is_surprise)
        if row.status not in UNSETTLED:
            return None
        return await entry.succeed(
            attempt.output or {}, _id_in(attempt, plan.id_path) if plan and row.is_write else None
        )
    if not is_latest:
        await entry.change()
        return None

    in_doubt = row.in_doubt or attempt.verdict is Verdict.UNKNOWN
    await entry.change(
        status=DispatchStatus.READY, in_doubt=in_doubt, problem=attempt.problem, not_before=attempt.retry_at
    )
    if not in_doubt:
        await refund(entry.tx.sql, row)
    if _is_turned_down(attempt, sent.stored) and not row.is_withdrawn:
        return await _after_refusal(entry, sent.stored, may_renew)
    if plan and in_doubt:
        if plan.window or plan.request.method in REPEATABLE or plan.resends_blindly:
            await _back_off(
                entry, row.recent_attempts, attempt, plan.window_end(row.first_attempted_at or now())
            )
        return GoOn()
    if plan and plan.request.durable and attempt.may_pass and row.recent_attempts < MAX_FAILURES:
        await _back_off(entry, row.recent_attempts, attempt)
        return GoOn()
    return await entry.fail(attempt.problem, output=attempt.output)


async def record_lookup(entry: Entry, look: Look, answer: Attempt, may_renew: bool) -> Recorded:
    row, plan = entry.row, look.plan
    if row.status != DispatchStatus.READY or row.attempts != look.after_attempt or not row.in_doubt:
        return None
    if _is_turned_down(answer, look.stored):
        return await _after_refusal(entry, look.stored, may_renew)
    read_refusal(answer, look.stored, is_write=False)
    is_readable = answer.verdict is Verdict.APPLIED and isinstance(answer.response, dict | list)
    if is_readable and (found := _id_in(answer, plan.lookup_id_path)) is not None:
        entry.log("lookup", verdict="found", status=answer.status)
        return await entry.succeed(
            {"status": None, "response": answer.response, "settledBy": "lookup"}, found
        )

    if not (is_readable or answer.status == 404):
        entry.log(
            "lookup",
            verdict="unknown",
            status=answer.status,
            problem=answer.problem or "the answer is not JSON",
        )
        await entry.change(lookups=row.lookups + 1)
        if row.lookups < MAX_LOOKUPS:
            await _back_off(entry, row.lookups, answer)
        return GoOn()

    entry.log("lookup", verdict="not_found", status=answer.status)
    settled_at = plan.absence_counts_from(row.attempted_at or now())
    if look.started_at < settled_at:
        # Looking again before then can still find it.
        waited = now() - (row.attempted_at or now())
        await entry.change(not_before=min(settled_at, now() + max(waited, timedelta(seconds=1))))
        return GoOn()
    await entry.clear_doubt()
    # It surely has not happened. A receiver that has failed this often gets no more, until a retry asks.
    is_spent = row.recent_attempts >= MAX_FAILURES
    return await entry.fail(row.problem) if is_spent else GoOn()


async def record_callee(entry: Entry, attended: Attend, attempt: Attempt | None) -> Recorded:
    row = entry.row
    if row.status not in UNSETTLED or row.attempts != attended.number or not row.is_with_callee:
        return None
    if attempt is None:
        if row.status != DispatchStatus.READY:
            return None
        # It says when it has ended. This is in case that is lost.
        return await entry.wait(
            now() + timedelta(minutes=5), f"It is running in Temporal as {attended.workflow_id}"
        )
    entry.log("attempt", number=attended.number, verdict=attempt.verdict, problem=attempt.problem)
    if attempt.verdict is Verdict.APPLIED:
        return await entry.succeed(attempt.output or {}, _id_in(attempt, attended.call.id_path))
    in_doubt = attempt.verdict is Verdict.UNKNOWN or bool((row.plan or {}).get("wasInDoubt"))
    await entry.change(status=DispatchStatus.READY, in_doubt=in_doubt, lookups=1, problem=attempt.problem)
    if attempt.verdict is Verdict.NOT_STARTED:
        await entry.change(earlier_attempts=row.earlier_attempts + 1)
        return GoOn()
    if not in_doubt:
        return await entry.fail(attempt.problem)
    if attempt.verdict is Verdict.NOT_APPLIED:
        await entry.park()  # asking again would get the same refusal
        return None
    if attended.call.is_idempotent:
        await _back_off(entry, row.recent_attempts, attempt)
    return GoOn()


def _is_turned_down(attempt: Attempt, stored: Stored | None) -> bool:
    return attempt.status == 401 and stored is not None and stored.connection.auth is not None


async def _after_refusal(entry: Entry, used: Stored | None, may_renew: bool) -> Recorded:
    current = await find_connection(entry.tx.sql, entry.row.connection or "")
    if may_renew or current != used:
        return GoOn()
    return await hold_for_credentials(entry, CredentialsProblem("HTTP 401"))


async def _back_off(entry: Entry, failures: int, attempt: Attempt, latest: datetime | None = None) -> None:
    until = now() + timedelta(
        seconds=min(FIRST_BACKOFF_SECONDS * 2 ** min(failures - 1, 20), LONGEST_BACKOFF_SECONDS)
    )
    await entry.change(not_before=max(min(until, latest or until), attempt.retry_at or now()))


def _id_in(attempt: Attempt, path: str) -> Json:
    found = value_at(attempt.response, path)
    return None if found is False or found in ("", [], {}) else found
