"""The seats of a request, and how its votes are counted."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from enum import StrEnum

from sqlalchemy import select
from sqlalchemy.ext.asyncio import AsyncConnection

from pausegate.interpreter.nodes.approval_config import ApprovalConfig
from pausegate.store.prepared import Prepared, among
from pausegate.store.tables import approval_seats
from pausegate.views import SnakeView


class SeatStatus(StrEnum):
    PENDING = "pending"
    APPROVED = "approved"
    REJECTED = "rejected"
    MOVED = "moved"  # handed on, and never given back by itself
    LAPSED = "lapsed"  # its holder lost the right to it
    UNUSED = "unused"


@dataclass
class Seat:
    """`holder` is a user's id or, with a colon in it, a vacancy such as `position:finance`."""

    holder: str
    # Each as [source, group]. A source names people, as `user:ann` or `team:audit` does.
    claims: list[list[str]]
    status: str = SeatStatus.PENDING
    # The holder, or their delegate.
    voter: str | None = None

    @property
    def is_pending(self) -> bool:
        return self.status == SeatStatus.PENDING

    @property
    def is_vacant(self) -> bool:
        return ":" in self.holder

    @property
    def groups(self) -> list[str]:
        return list(dict.fromkeys(group for _, group in self.claims))


class GroupProgress(SnakeView):
    group: str
    got: int
    need: int
    satisfied: bool


class Tally(SnakeView):
    behavior: str
    got: int
    need: int
    groups: list[GroupProgress] | None = None

    @property
    def is_met(self) -> bool:
        return self.got >= self.need


def counted(seats: Sequence[Seat]) -> list[Seat]:
    return [seat for seat in seats if seat.status in (SeatStatus.PENDING, SeatStatus.APPROVED)]


def tally(rules: ApprovalConfig, seats: Sequence[Seat], *, at_best: bool = False) -> Tally:
    """`at_best` counts as if everyone who is asked had approved."""
    seats = counted(seats)
    approving = [seat for seat in seats if not seat.is_pending or (at_best and not seat.is_vacant)]
    if rules.behavior != "per_group":
        need = 1 if rules.behavior == "first_response" else rules.min_approvals or len(seats)
        return Tally(behavior=rules.behavior, got=len(approving), need=max(need, 1))
    groups, need = [], rules.min_approvals or 1
    for group in dict.fromkeys(group for seat in seats for group in seat.groups):
        got = sum(group in seat.groups for seat in approving)
        groups.append(GroupProgress(group=group, got=got, need=need, satisfied=got >= need))
    return Tally(
        behavior="per_group",
        got=sum(group.satisfied for group in groups),
        need=max(len(groups), 1),
        groups=groups,
    )


def needs_rescue(rules: ApprovalConfig, seats: Sequence[Seat]) -> bool:
    return not tally(rules, seats, at_best=True).is_met


def seat_people(seats: list[Seat], holder: str, claims: Sequence[list[str]]) -> None:
    """One seat for each person, however many claims they have."""
    for seat in seats:
        if seat.holder == holder and seat.is_pending:
            seat.claims = seat.claims + [claim for claim in claims if claim not in seat.claims]
            return
    seats.append(Seat(holder, list(claims)))


def pad(rules: ApprovalConfig, seats: list[Seat]) -> None:
    """A stated minimum is never lowered: each missing seat is a vacancy that an admin can fill."""
    groups = (
        dict.fromkeys(group for seat in counted(seats) for group in seat.groups)
        if rules.behavior == "per_group"
        else [None]
    )
    for group in groups:
        members = [seat for seat in counted(seats) if group is None or group in seat.groups]
        for _ in range((rules.min_approvals or 0) - len(members)):
            seats.append(Seat(name := f"vacant:{len(seats) + 1}", [[name, group or name]]))


def pending_holders(seats: Sequence[Seat]) -> list[str]:
    return [seat.holder for seat in seats if seat.is_pending]


def has_voted(seats: Sequence[Seat], user_id: str) -> bool:
    return any(seat.voter and user_id in (seat.voter, seat.holder) for seat in seats)


def seat_for(seats: Sequence[Seat], user_id: str, delegators: Collection[str]) -> Seat | None:
    """Their own pending seat, else one of someone for whom they stand in. A person votes once."""
    open_seats = [] if has_voted(seats, user_id) else [seat for seat in seats if seat.is_pending]
    own = [seat for seat in open_seats if seat.holder == user_id]
    return next(iter(own or [seat for seat in open_seats if seat.holder in delegators]), None)


_OF_REQUESTS = Prepared(
    select(approval_seats).where(among(approval_seats.c.request_id, "ids")).order_by(approval_seats.c.number)
)


async def seats_of(sql: AsyncConnection, request_ids: Collection[str]) -> dict[str, list[Seat]]:
    seats = defaultdict(list)
    for row in await _OF_REQUESTS.rows(sql, ids=list(request_ids)):
        seats[row["request_id"]].append(Seat(row["holder"], row["claims"], row["status"], row["voter"]))
    return seats
