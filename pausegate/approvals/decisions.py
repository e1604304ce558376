"""Votes. The vote, its audit row and the event that moves the run commit together or not at all."""

from dataclasses import dataclass
from typing import Any, Literal

from sqlalchemy import Row, update

from pausegate.approvals.audit import record
from pausegate.approvals.closing import close_request
from pausegate.approvals.reading import RequestView, require_request, view_of
from pausegate.approvals.seats import Seat, Status, seats_for, seats_of
from pausegate.directory.tokens import Caller
from pausegate.errors import InvalidState, ResumeTargetLost, ValidationFailed, VoteForbidden
from pausegate.interpreter.messages import EventKind
from pausegate.runs import inbox, pauses
from pausegate.runs.answers import Ticket, next_rest
from pausegate.runs.context import Context, Transaction
from pausegate.runs.inbox import Waiter
from pausegate.runs.rest import Rest
from pausegate.runs.run import Run, RunStatus
from pausegate.store.tables import approval_seats

Decision = Literal["approve", "reject"]
STATUS_AFTER: dict[Decision, Status] = {"approve": Status.APPROVED, "reject": Status.REJECTED}


@dataclass(frozen=True)
class Voted:
    request: RequestView
    # Where the run went, if this vote decided the request.
    rest: Rest | None


async def vote(
    context: Context, caller: Caller, request_id: str, decision: Decision, comment: str | None
) -> Voted:
    async with context.transaction() as tx:
        run = await tx.runs.get((await require_request(tx.sql, request_id)).run_id)
        request = await require_request(tx.sql, request_id)  # again, now that nothing can change it
        _require_pending(run, request)
        seats = (await seats_of(tx.sql, [request_id]))[request_id]
        own = seats_for(caller.id, await context.directory.positions_of(tx.sql, caller.id), seats)
        _require_right(caller, request, own, seats, comment)

        status = STATUS_AFTER[decision]
        await _fill(tx, own, caller, status)
        await record(
            tx,
            decision,
            caller.id,
            run_id=run.id,
            request_id=request_id,
            comment=comment,
            via_override=not own,
            payload_hash=request.payload_hash,
        )
        others_pending = any(seat.status == Status.PENDING and seat not in own for seat in seats)
        event = None
        if not (decision == "approve" and request.behavior == "unanimous" and own and others_pending):
            await close_request(tx, request_id, status)
            outcome = {"decision": decision, "requestId": request_id}
            event = inbox.new_event(EventKind.DECISION, request.pause_id, outcome)
            if not await pauses.claim(tx, run, event, caller.id, Waiter(run.id)):
                raise ResumeTargetLost("The run no longer waits for this request")
        view = await view_of(tx.sql, context.directory, caller, request_id)
    if event is None:
        return Voted(view, None)
    return Voted(view, await next_rest(context, Ticket.after(tx, run, event.id)))


def _require_pending(run: Run, request: Row[Any]) -> None:
    if request.status == Status.CANCELLED and run.status == RunStatus.CANCELLED:
        raise ResumeTargetLost("The run was cancelled, and its request with it")
    if request.status != Status.PENDING:
        raise InvalidState(f"The request is already {request.status}")


def _require_right(
    caller: Caller, request: Row[Any], own: list[Seat], seats: list[Seat], comment: str | None
) -> None:
    if caller.id in request.barred:
        raise VoteForbidden("Whoever submitted a request cannot decide it")
    if own:
        return
    # Else an admin's retried vote would turn into an override of everybody else's.
    if any(seat.holder == caller.id and seat.status != Status.PENDING for seat in seats):
        raise VoteForbidden("You have already voted on this request")
    if not caller.is_admin:
        raise VoteForbidden("You are not a pending approver of this request")
    if not (comment and comment.strip()):
        raise ValidationFailed("An admin who holds no seat overrides the approvers, and must give a comment")


async def _fill(tx: Transaction, own: list[Seat], caller: Caller, status: Status) -> None:
    for seat in own:
        filled = update(approval_seats).filter_by(request_id=seat.request_id, number=seat.number)
        await tx.sql.execute(filled.values(holder=caller.id, status=status))
