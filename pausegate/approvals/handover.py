"""Moving seats: by their holder, by an admin, by escalation, or because the directory has changed."""

from collections.abc import Sequence

from sqlalchemy import bindparam, select, update

from pausegate.approvals.case import Case
from pausegate.approvals.rights import find_seat, require_override, require_pending
from pausegate.approvals.seats import Seat, SeatStatus, has_voted, pad, pending_holders, seat_people
from pausegate.approvals.slate import members_of, reseated
from pausegate.approvals.telling import ask_newcomers
from pausegate.directory.callers import Caller
from pausegate.directory.changes import lock_directory
from pausegate.directory.people import NAMES_PER_QUERY
from pausegate.errors import DutiesConflict, ValidationFailed, VoteForbidden
from pausegate.runs.context import Context
from pausegate.store.tables import approval_seats, memberships, users
from pausegate.views import SnakeView


class Moved(SnakeView):
    moved: list[str]
    # By request: why its seat stays where it is.
    skipped: dict[str, str]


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
    if not await members_of(case.tx, f"user:{user_id}"):
        raise ValidationFailed(f"There is no active user '{user_id}'")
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


async def follow_directory(context: Context) -> int:
    """Reseat wherever a user who has changed holds a seat, or could fill a vacancy. Returns their number."""
    is_unsettled = users.c.unsettled_since.is_not(None)
    async with context.database.snapshot() as sql:
        changed = dict(
            (await sql.execute(select(users.c.id, users.c.unsettled_since).where(is_unsettled))).all()
        )
        if not changed:
            return 0
        places = await sql.execute(
            select(memberships.c.kind, memberships.c.name).join(users).where(is_unsettled).distinct()
        )
        vacancies = [
            "role:member",
            *(f"user:{name}" for name in changed),
            *(f"{kind}:{name}" for kind, name in places),
        ]
    for request_id in await _requests_waiting(context, [*changed, *vacancies]):
        async with context.transaction() as tx:
            await reseat(await Case.lock(tx, request_id))
    async with context.database.transaction() as sql:
        await lock_directory(sql)
        settled = (
            update(users)
            .filter_by(id=bindparam("user"), unsettled_since=bindparam("since"))
            .values(unsettled_since=None)
        )
        await sql.execute(settled, [{"user": name, "since": since} for name, since in changed.items()])
    return len(changed)


async def move_all_seats(context: Context, caller: Caller, holder: str, to: str, comment: str) -> Moved:
    """Each request in a transaction of its own, so a repeat moves whatever is left."""
    caller.require_admin("move someone's seats")
    result = Moved(moved=[], skipped={})
    async with context.database.read() as sql:
        if not await context.directory.audience(sql, [f"user:{to}"]):
            raise ValidationFailed(f"There is no active user '{to}'")
    # Someone who has left holds their seats as vacancies.
    names = (holder, f"user:{holder}")
    for request_id in await _requests_waiting(context, names):
        async with context.transaction() as tx:
            case = await Case.lock(tx, request_id)
            for name in set(names) & set(pending_holders(case.seats)):
                try:
                    await reassign(case, caller, to, name, comment)
                    result.moved.append(request_id)
                except (ValidationFailed, VoteForbidden) as refusal:
                    result.skipped[request_id] = refusal.message
    return result


async def _requests_waiting(context: Context, holders: Sequence[str]) -> list[str]:
    seats, found = approval_seats.c, set[str]()
    for first in range(0, len(holders), NAMES_PER_QUERY):
        query = select(seats.request_id).where(seats.holder.in_(holders[first : first + NAMES_PER_QUERY]))
        async with context.database.read() as sql:
            found.update(await sql.scalars(query.where(seats.status == SeatStatus.PENDING)))
    return sorted(found)
