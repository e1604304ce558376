"""Sweeps over all the requests in which some people hold seats, each in a transaction of its own."""

from collections.abc import Sequence

from more_itertools import sliced
from sqlalchemy import bindparam, select, update

from pausegate.approvals.case import Case
from pausegate.approvals.handover import reassign, reseat
from pausegate.approvals.seats import SeatStatus, pending_holders
from pausegate.directory.callers import Caller
from pausegate.directory.changes import lock_directory
from pausegate.directory.people import NAMES_PER_QUERY, require_active
from pausegate.errors import ValidationFailed, VoteForbidden
from pausegate.runs.context import Context
from pausegate.store.tables import approval_seats, memberships, users
from pausegate.views import SnakeView


class Moved(SnakeView):
    moved: list[str]
    # By request: why its seat stays where it is.
    skipped: dict[str, str]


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
    """A repeat moves whatever is left."""
    caller.require_admin("move someone's seats")
    result = Moved(moved=[], skipped={})
    async with context.database.read() as sql:
        await require_active(context.directory, sql, to)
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
    for some in sliced(holders, NAMES_PER_QUERY):
        query = select(seats.request_id).where(seats.holder.in_(some))
        async with context.database.read() as sql:
            found.update(await sql.scalars(query.where(seats.status == SeatStatus.PENDING)))
    return sorted(found)
