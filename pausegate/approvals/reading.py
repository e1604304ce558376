"""Reading requests and their audit trail, as far as the caller may see them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Text, func, or_, select, true, type_coerce, union
from sqlalchemy.ext.asyncio import AsyncConnection

from pausegate.approvals.attachments import attachments_of, content_of
from pausegate.approvals.case import barred_from
from pausegate.approvals.delegations import delegators_of
from pausegate.approvals.requests import Request, Status, columns, find_requests, require_request
from pausegate.approvals.seats import (
    Seat,
    SeatStatus,
    has_voted,
    pending_holders,
    seat_for,
    seats_of,
    tally,
)
from pausegate.approvals.views import ActionView, RequestPage, RequestView, Viewer
from pausegate.directory.callers import Action, Caller
from pausegate.directory.people import Directory
from pausegate.runs.context import Context, now
from pausegate.store.tables import approval_requests, approval_seats, audit

LARGEST_PAGE = 200
# Neither is part of the request's story. Auditors are shown the attempts that segregation of duties refused.
DENIED, REFUSED = "deny", "refuse"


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


async def view_of(
    sql: AsyncConnection, directory: Directory, caller: Caller, request: Request, seats: list[Seat]
) -> RequestView:
    [view] = await _views(sql, directory, caller, [request], {request.id: seats})
    if request.status == Status.PENDING and request.rules.behavior != "first_response":
        view.decision_progress = tally(request.rules, seats)
    view.attachments = await attachments_of(sql, request.id) or None
    return view


async def get_request(context: Context, caller: Caller, request_id: str) -> RequestView:
    async with context.database.snapshot() as sql:
        request = await _require_visible(sql, caller, request_id)
        return await view_of(
            sql, context.directory, caller, request, (await seats_of(sql, [request_id]))[request_id]
        )


async def get_attachment(
    context: Context, caller: Caller, request_id: str, file_id: str
) -> tuple[str, bytes]:
    async with context.database.snapshot() as sql:
        return await content_of(sql, (await _require_visible(sql, caller, request_id)).id, file_id)


async def list_requests(context: Context, caller: Caller, wanted: RequestFilter) -> RequestPage:
    limit = wanted.limit or LARGEST_PAGE
    async with context.database.snapshot() as sql:
        conditions = [await _visible_to(sql, caller), *await _conditions(sql, wanted)]
        found = await find_requests(sql, *conditions, limit=limit + 1, offset=wanted.offset)
        total = wanted.limit and await sql.scalar(
            select(func.count()).select_from(approval_requests).where(*conditions)
        )
        seats = await seats_of(sql, [request.id for request in found])
        views = await _views(sql, context.directory, caller, found[:limit], seats)
    return RequestPage(data=views, total=total, has_more=len(found) > limit)


async def list_actions(context: Context, caller: Caller, request_id: str) -> list[ActionView]:
    query = (
        select(audit)
        .where(
            audit.c.request_id == request_id,
            audit.c.action.not_in([DENIED] if caller.may(Action.AUDIT) else [DENIED, REFUSED]),
        )
        .order_by(audit.c.number)
    )
    async with context.database.snapshot() as sql:
        request = await _require_visible(sql, caller, request_id)
        rows = (await sql.execute(query)).all()
        names = await context.directory.names(sql, {row.actor_id for row in rows})
    shown = [
        {"id": f"aact_{row.hash[:24]}", "step_name": request.node_id, "actor_name": names.get(row.actor_id)}
        for row in rows
    ]
    return [
        ActionView.model_validate({**row.detail, **row._mapping, **more})
        for row, more in zip(rows, shown, strict=True)
    ]


async def may_see(sql: AsyncConnection, caller: Caller, request_id: str) -> bool:
    return bool(
        await find_requests(sql, columns.id == request_id, await _visible_to(sql, caller, request_id))
    )


async def _require_visible(sql: AsyncConnection, caller: Caller, request_id: str) -> Request:
    return await require_request(sql, request_id, await _visible_to(sql, caller, request_id))


async def _visible_to(sql: AsyncConnection, caller: Caller, only: str | None = None) -> ColumnElement[bool]:
    """Who sees all runs, the submitter, pending approvers and their delegates, and all who have acted."""
    if caller.sees_everything:
        return true()
    submitted = approval_requests.alias()
    parts = [
        select(submitted.c.id).where(submitted.c.submitter_id == caller.id),
        await _pending_with(sql, [caller.id]),
        select(audit.c.request_id).where(
            audit.c.actor_id == caller.id, audit.c.action.not_in([DENIED, REFUSED])
        ),
    ]
    return columns.id.in_(
        union(*(part if only is None else part.where(part.selected_columns[0] == only) for part in parts))
    )


async def _pending_with(sql: AsyncConnection, user_ids: Sequence[str]) -> Any:
    seats, holders = approval_seats.c, [*user_ids, *await delegators_of(sql, *user_ids)]
    return select(seats.request_id).where(seats.holder.in_(holders), seats.status == SeatStatus.PENDING)


async def _conditions(sql: AsyncConnection, wanted: RequestFilter) -> list[ColumnElement[bool]]:
    equal = {
        "submitter_id": wanted.submitter_id,
        "object_name": wanted.object_name,
        "record_id": wanted.record_id,
    }
    conditions = [columns[name] == value for name, value in equal.items() if value]
    if wanted.statuses:
        conditions.append(columns.status.in_(wanted.statuses))
    if wanted.approver_ids:
        conditions.append(columns.id.in_(await _pending_with(sql, wanted.approver_ids)))
    if wanted.text:
        names = ("flow_name", "flow_label", "node_label", "submitter_id", "payload")
        searched = [type_coerce(columns[name], Text) for name in names]
        conditions.append(or_(*(column.icontains(wanted.text, autoescape=True) for column in searched)))
    return conditions


async def _views(
    sql: AsyncConnection,
    directory: Directory,
    caller: Caller,
    requests: Sequence[Request],
    all_seats: Mapping[str, list[Seat]],
) -> list[RequestView]:
    people = {
        name
        for request in requests
        for name in (request.submitter_id or "", *pending_holders(all_seats[request.id]))
    }
    names, delegators = await directory.names(sql, people), await delegators_of(sql, caller.id)
    views = []
    for request in requests:
        seats, is_pending = all_seats[request.id], request.status == Status.PENDING
        may_decide = is_pending and caller.id not in await barred_from(sql, request)
        viewer = Viewer(
            can_act=may_decide and seat_for(seats, caller.id, delegators) is not None,
            is_submitter=caller.id == request.submitter_id,
            can_override=may_decide and caller.is_admin and not has_voted(seats, caller.id),
        )
        views.append(_view(request, seats, names, viewer))
    return views


def _view(request: Request, seats: list[Seat], names: Mapping[str, str], viewer: Viewer) -> RequestView:
    pending, outputs = pending_holders(seats), request.rules.decision_outputs
    shown = vars(request) | {
        "process_name": f"flow:{request.flow_name}",
        "process_label": request.flow_label,
        "step_label": request.node_label,
        "record_title": request.record_id and request.title,
        "round": request.round if request.round > 1 else None,
        "submitter_name": names.get(request.submitter_id or ""),
        "flow_run_id": request.run_id,
        "flow_node_id": request.node_id,
        "current_step": request.node_id,
        "pending_approvers": pending,
        "pending_approver_names": {holder: names[holder] for holder in pending if holder in names},
        "decision_outputs": [output.key for output in outputs] or None,
        "decision_output_defs": [output.as_json() for output in outputs] or None,
        "viewer": viewer,
        "needs_admin": (request.status == Status.PENDING and request.needs_admin) or None,
    }
    if request.status == Status.PENDING:
        shown["age_seconds"] = max(0, int((now() - request.created_at).total_seconds()))
    return RequestView.model_validate(shown)
