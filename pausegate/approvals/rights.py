"""Who may do what to a request, at this moment. The wrong state is reported before the wrong caller."""

from pausegate.approvals.case import Case
from pausegate.approvals.delegations import delegators_of
from pausegate.approvals.requests import Request, Status
from pausegate.approvals.seats import Seat, has_voted, seat_for
from pausegate.directory.callers import Caller
from pausegate.errors import (
    DutiesConflict,
    InvalidState,
    PayloadChanged,
    ResumeTargetLost,
    ValidationFailed,
    VoteForbidden,
)
from pausegate.interpreter.messages import PauseKind
from pausegate.runs.pauses import Pause, PauseStatus
from pausegate.runs.run import RunStatus


def require_pending(case: Case) -> None:
    status = case.request.status
    if status == Status.CANCELLED and case.run.status == RunStatus.CANCELLED:
        raise ResumeTargetLost("The run was cancelled, and its request with it")
    if status == Status.SUPERSEDED:
        raise PayloadChanged("What was put up for approval has changed, and this request is superseded")
    if status != Status.PENDING:
        raise InvalidState(f"The request is already {status}")


async def find_seat(case: Case, caller: Caller) -> Seat | None:
    return seat_for(case.seats, caller.id, await delegators_of(case.tx.sql, caller.id))


async def require_seat(case: Case, caller: Caller) -> Seat:
    require_pending(case)
    await _require_unbarred(case, caller)
    if seat := await find_seat(case, caller):
        return seat
    raise VoteForbidden("You are not a pending approver of this request")


async def seat_or_override(case: Case, caller: Caller, comment: str | None) -> Seat | None:
    """The seat from which the caller decides, or None for an admin who holds none."""
    require_pending(case)
    barred = await _require_unbarred(case, caller)
    seat = await find_seat(case, caller)
    if seat and seat.holder in barred:
        raise DutiesConflict(f"{barred[seat.holder]}, and nor can their delegate")
    # Else an admin's retried vote would turn into an override of everybody else's.
    if has_voted(case.seats, caller.id):
        raise VoteForbidden("You have already voted on this request")
    if seat is None:
        require_override(caller, comment)
    return seat


def require_override(caller: Caller, comment: str | None) -> None:
    if not caller.is_admin:
        raise VoteForbidden("You are not a pending approver of this request")
    if not (comment and comment.strip()):
        raise ValidationFailed("An admin who holds no seat overrides the approvers, and must give a comment")


def is_submitter(case: Case, caller: Caller) -> bool:
    return caller.id in (case.request.submitter_id, case.run.started_by)


def require_submitter(case: Case, caller: Caller) -> None:
    if not is_submitter(case, caller):
        raise VoteForbidden("Only the request's submitter may do this")


async def _require_unbarred(case: Case, caller: Caller) -> dict[str, str]:
    if caller.id in (barred := await case.barred()):
        raise DutiesConflict(barred[caller.id])
    return barred


def is_rework_of(pause: Pause, request: Request) -> bool:
    return (pause.kind, pause.status, pause.detail.get("requestId")) == (
        PauseKind.REVISION,
        PauseStatus.OPEN,
        request.id,
    )
