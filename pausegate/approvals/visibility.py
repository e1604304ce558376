"""Who sees a request: whoever sees all runs, its submitter, its pending approvers and all who have acted."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Column, ColumnElement, Select, exists, or_, select, true
from sqlalchemy.ext.asyncio import AsyncConnection

from pausegate.approvals.delegations import delegators_of
from pausegate.approvals.requests import columns
from pausegate.approvals.seats import SeatStatus
from pausegate.directory.callers import Caller
from pausegate.store.tables import approval_requests, approval_seats, audit

# Neither is part of the request's story. Auditors are shown the attempts that segregation of duties refused.
DENIED, REFUSED = "deny", "refuse"


@dataclass(frozen=True, eq=False)
class Source:
    """Rows that name requests."""

    request_id: Column[Any]
    condition: ColumnElement[bool]

    def has_request(self) -> ColumnElement[bool]:
        if self.request_id is columns.id:
            return self.condition
        return exists().where(self.request_id == columns.id, self.condition).correlate(approval_requests)

    def matching(self, conditions: Sequence[ColumnElement[bool]]) -> Select[Any]:
        query = select(self.request_id).where(self.condition, *conditions)
        if self.request_id is columns.id:
            return query
        return query.distinct().join(approval_requests, columns.id == self.request_id)


def submitted_by(user_id: str) -> Source:
    return Source(columns.id, columns.submitter_id == user_id)


def acted_on(user_id: str, actions: Collection[str] = ()) -> Source:
    what = audit.c.action.in_(actions) if actions else audit.c.action.not_in([DENIED, REFUSED])
    return Source(audit.c.request_id, (audit.c.actor_id == user_id) & what)


async def pending_with(sql: AsyncConnection, user_ids: Sequence[str]) -> list[Source]:
    """Their seats, and those of the people for whom they stand in."""
    seats, holders = approval_seats.c, dict.fromkeys([*user_ids, *await delegators_of(sql, *user_ids)])
    return [
        Source(seats.request_id, (seats.holder == holder) & (seats.status == SeatStatus.PENDING))
        for holder in holders
    ]


async def sources_for(sql: AsyncConnection, caller: Caller) -> list[Source]:
    if caller.sees_everything:
        return [Source(columns.id, true())]
    return [submitted_by(caller.id), *await pending_with(sql, [caller.id]), acted_on(caller.id)]


async def visible_to(sql: AsyncConnection, caller: Caller) -> ColumnElement[bool]:
    return or_(*(source.has_request() for source in await sources_for(sql, caller)))
