"""Moving seats: by their holder, by an admin, by escalation, or because the directory has changed."""

from collections.abc import Sequence

from pausegate.approvals.case import Case
from pausegate.approvals.rights import find_seat, require_override, require_pending
from pausegate.approvals.seats import Seat, SeatStatus, has_voted, pad, pending_holders, seat_people
from pausegate.approvals.slate import reseated
from pausegate.approvals.telling import ask_newcomers
from pausegate.directory.callers import Caller
from pausegate.directory.people import require_active
from pausegate.errors import DutiesConflict, ValidationFailed, VoteForbidden


async def reassign(case: Case, caller: Caller, to: str, holder: str | None, comment: str | None) -> None:
    """Moves the caller's own seat. An admin may move another's, or with no seat replace them all."""
    require_pending(case)
    own = await find_seat(case, caller)
    is_override = own is None or holder not in (None, own.holder)
    if is_override:
        if own and not caller.is_admin:
            raise VoteForbidden("Only an admin may move someone else's seat")
        require_override(caller, comment)
    seat = (
        next((each for each in case.seats if each.is_pending and each.holder == holder), None)
        if is_override
        else own
    )
    if holder and seat is None:
        raise ValidationFailed(f"'{holder}' is not a pending approver of this request")
    leaving = [seat] if seat else [each for each in case.seats if each.is_pending]
    if (reason := (await case.barred()).get(caller.id)) and not all(each.is_vacant for each in leaving):
        raise DutiesConflict(f"{reason}, or choose who does in place of its approvers")
    await _require_eligible(case, to, may_be_pending=seat is None)

    asked = pending_holders(case.seats)
    await case.audit(
        "reassign",
        caller.id,
        comment,
        reassign_from=seat.holder if seat else ",".join(asked),
        reassign_to=to,
        via_override=is_override,
    )
    await _move(case, leaving, [to], f"user:{to}")
    await ask_newcomers(case, asked, comment)


async def replace_pending(case: Case, heirs: Sequence[str], source: str) -> None:
    await _move(case, [seat for seat in case.seats if seat.is_pending], heirs, source)


async def _move(case: Case, seats: Sequence[Seat], heirs: Sequence[str], source: str) -> None:
    groups = dict.fromkeys(group for seat in seats for group in seat.groups) or [source]
    for seat in seats:
        seat.status = SeatStatus.MOVED
    for heir in heirs:
        seat_people(case.seats, heir, [[source, group] for group in groups])
    pad(case.request.rules, case.seats)
    await case.save_seats()


async def _require_eligible(case: Case, user_id: str, may_be_pending: bool) -> None:
    await require_active(case.tx.context.directory, case.tx.sql, user_id)
    if reason := (await case.barred()).get(user_id):
        raise DutiesConflict(f"{reason}, so '{user_id}' cannot be given a seat")
    if has_voted(case.seats, user_id) or (user_id in pending_holders(case.seats) and not may_be_pending):
        raise ValidationFailed(f"'{user_id}' already has a seat in this request")


async def reseat(case: Case) -> None:
    """Rights count as they are now: a seat whose holder has lost it goes to whoever has it instead."""
    if not case.is_pending:
        return
    seats, asked = (
        await reseated(case.tx, case.request.rules, case.seats, await case.barred()),
        pending_holders(case.seats),
    )
    if seats != case.seats:
        case.seats = seats
        await case.audit(
            "reseat", None, "Who may decide has changed", before=asked, after=pending_holders(seats)
        )
        await case.save_seats()
        await ask_newcomers(case, asked)
