"""Lists of requests. Ids are led by the time, so each way of knowing a request has an index in that order."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from sqlalchemy import ColumnElement, Text, or_, select, true, type_coerce
from sqlalchemy.ext.asyncio import AsyncConnection

from pausegate.approvals.reading import views_of
from pausegate.approvals.requests import Status, columns, find_requests
from pausegate.approvals.seats import seats_of
from pausegate.approvals.views import RequestPage
from pausegate.approvals.visibility import Source, acted_on, pending_with, sources_for, submitted_by
from pausegate.directory.callers import Caller
from pausegate.runs.context import Context
from pausegate.store.tables import users

LARGEST_PAGE = 200
# So that a page takes no longer as the list grows.
MAX_COUNTED = 1000

Tray = Literal["waiting", "submitted", "decided"]


@dataclass(frozen=True)
class RequestFilter:
    statuses: Sequence[str] = ()
    submitter_id: str | None = None
    approver_ids: Sequence[str] = ()
    text: str | None = None
    limit: int | None = None
    offset: int = 0
    object_name: str | None = None
    record_id: str | None = None


async def list_requests(context: Context, caller: Caller, wanted: RequestFilter) -> RequestPage:
    """Newest first."""
    limit, conditions = wanted.limit or LARGEST_PAGE, _conditions(wanted)
    async with context.database.snapshot() as sql:
        sources = await sources_for(sql, caller)
        if wanted.approver_ids:
            if set(wanted.approver_ids) != {caller.id}:
                conditions.append(or_(*(source.has_request() for source in sources)))
            sources = await pending_with(sql, wanted.approver_ids)
        ids = await _first_ids(sql, sources, conditions, wanted.offset + limit + 1, is_newest_first=True)
        page = await _page(context, sql, caller, ids[wanted.offset :], limit)
        if wanted.limit:
            is_last = len(ids) <= wanted.offset + limit
            page.total = len(ids) if is_last else await _count(sql, sources, conditions)
    return page


async def list_tray(
    context: Context, caller: Caller, tray: Tray, text: str | None, limit: int, offset: int
) -> RequestPage:
    """What waits comes overdue first, then oldest first. The others come newest first."""
    conditions, count = _conditions(RequestFilter(text=text)), offset + limit + 1
    async with context.database.snapshot() as sql:
        if tray == "waiting":
            mine = await pending_with(sql, [caller.id])
            is_late = [
                columns.is_overdue,
                columns.status == Status.PENDING,
                or_(*(seat.has_request() for seat in mine)),
            ]
            ids = await _first_ids(sql, [Source(columns.id, true())], [*conditions, *is_late], count)
            ids += await _first_ids(sql, mine, [*conditions, ~columns.is_overdue], count)
        else:
            source = (
                submitted_by(caller.id)
                if tray == "submitted"
                else acted_on(caller.id, ("approve", "reject", "revise"))
            )
            ids = await _first_ids(sql, [source], conditions, count, is_newest_first=True)
        return await _page(context, sql, caller, ids[offset:], limit)


async def _first_ids(
    sql: AsyncConnection,
    sources: Sequence[Source],
    conditions: Sequence[ColumnElement[bool]],
    count: int,
    *,
    is_newest_first: bool = False,
) -> list[str]:
    found: set[str] = set()
    for source in sources:
        order = source.request_id.desc() if is_newest_first else source.request_id
        found.update(await sql.scalars(source.matching(conditions).order_by(order).limit(count)))
    return sorted(found, reverse=is_newest_first)[:count]


async def _count(
    sql: AsyncConnection, sources: Sequence[Source], conditions: Sequence[ColumnElement[bool]]
) -> int | None:
    count = len(await _first_ids(sql, sources, conditions, MAX_COUNTED + 1))
    return count if count <= MAX_COUNTED else None


async def _page(
    context: Context, sql: AsyncConnection, caller: Caller, ids: list[str], limit: int
) -> RequestPage:
    shown = ids[:limit]
    found = sorted(
        await find_requests(sql, columns.id.in_(shown)), key=lambda request: shown.index(request.id)
    )
    views = await views_of(sql, context.directory, caller, found, await seats_of(sql, shown))
    return RequestPage(data=views, has_more=len(ids) > limit)


def _conditions(wanted: RequestFilter) -> list[ColumnElement[bool]]:
    equal = {
        "submitter_id": wanted.submitter_id,
        "object_name": wanted.object_name,
        "record_id": wanted.record_id,
    }
    conditions = [columns[name] == value for name, value in equal.items() if value]
    if wanted.statuses:
        conditions.append(columns.status.in_(wanted.statuses))
    if wanted.text:
        names = ("flow_name", "flow_label", "node_label", "submitter_id", "payload")
        searched = [type_coerce(columns[name], Text) for name in names]
        # An amount may be typed as the console shows it.
        is_amount = re.fullmatch(r"[\d,]+(\.\d+)?", wanted.text)
        texts = {
            wanted.text,
            re.sub(r",|\.0+$|(\.\d*[1-9])0+$", r"\1", wanted.text) if is_amount else wanted.text,
        } - {""}
        submitters = select(users.c.id).where(users.c.name.icontains(wanted.text, autoescape=True))
        conditions.append(
            or_(
                columns.submitter_id.in_(submitters),
                *(column.icontains(text, autoescape=True) for column in searched for text in texts),
            )
        )
    return conditions
