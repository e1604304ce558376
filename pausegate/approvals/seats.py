"""The seats of a request: who is asked, and who may vote now."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from enum import StrEnum

from sqlalchemy import select
from sqlalchemy.ext.asyncio import AsyncConnection

from pausegate.directory.people import Directory
from pausegate.interpreter.nodes.approval import Approver
from pausegate.store.tables import approval_requests, approval_seats

VACANCY = "position:"


class Status(StrEnum):
    """Of a request, and of each of its seats."""

    PENDING = "pending"
    APPROVED = "approved"
    REJECTED = "rejected"
    CANCELLED = "cancelled"


@dataclass(frozen=True)
class Seat:
    request_id: str
    number: int
    holder: str
    # The positions through which it is held. Empty for someone asked by name.
    positions: list[str]
    status: str = Status.PENDING


async def resolve_slate(
    sql: AsyncConnection,
    directory: Directory,
    request_id: str,
    approvers: Sequence[Approver],
    barred: list[str],
) -> list[Seat]:
    """One seat for each person, however many entries name them, and one for each vacant position."""
    by_name = {approver.value for approver in approvers if approver.type == "user"}
    slate: dict[str, list[str]] = {}
    for approver in approvers:
        if approver.type == "user":
            slate.setdefault(approver.value, [])
            continue
        for holder in await directory.holders(sql, approver.value) or [VACANCY + approver.value]:
            slate.setdefault(holder, []).extend([] if holder in by_name else [approver.value])
    asked = [holder for holder in slate if holder not in barred]
    return [Seat(request_id, number, holder, slate[holder]) for number, holder in enumerate(asked)]


def seats_for(user_id: str, held: Collection[str], seats: Sequence[Seat]) -> list[Seat]:
    """The pending seats that this user can fill, given the positions that they hold at this moment."""
    if any(seat.holder == user_id and seat.status != Status.PENDING for seat in seats):
        return []
    return [
        seat
        for seat in seats
        if seat.status == Status.PENDING
        and (seat.holder == user_id or seat.holder.startswith(VACANCY))
        and (not seat.positions or any(position in held for position in seat.positions))
    ]


async def seats_of(sql: AsyncConnection, request_ids: Collection[str]) -> dict[str, list[Seat]]:
    query = select(approval_seats).where(approval_seats.c.request_id.in_(request_ids))
    seats = defaultdict(list)
    for row in (await sql.execute(query.order_by(approval_seats.c.number))).mappings():
        seats[row["request_id"]].append(Seat(**row))
    return seats


def pending_holders(seats: Sequence[Seat]) -> list[str]:
    return [seat.holder for seat in seats if seat.status == Status.PENDING]


async def pending_by_pause(sql: AsyncConnection, pause_ids: list[str]) -> dict[str, tuple[str, list[str]]]:
    """Each pause's pending request, and who has yet to vote on it."""
    requests = approval_requests.c
    query = select(requests.id, requests.pause_id).where(
        requests.pause_id.in_(pause_ids), requests.status == Status.PENDING
    )
    rows = (await sql.execute(query)).all()
    seats = await seats_of(sql, [row.id for row in rows])
    return {row.pause_id: (row.id, pending_holders(seats[row.id])) for row in rows}
