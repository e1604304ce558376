"""Reading requests and their audit trail, as far as the caller may see them."""

from collections.abc import Mapping, Sequence

from sqlalchemy import exists, select
from sqlalchemy.ext.asyncio import AsyncConnection

from pausegate.approvals.attachments import attachments_of, content_of
from pausegate.approvals.case import barred_from
from pausegate.approvals.delegations import delegators_of
from pausegate.approvals.requests import Request, Status, columns, require_request
from pausegate.approvals.rights import is_rework_of
from pausegate.approvals.seats import (
    Seat,
    SeatStatus,
    has_voted,
    pending_holders,
    seat_for,
    seats_of,
    tally,
)
from pausegate.approvals.views import ActionView, Outcome, RequestView, Viewer
from pausegate.approvals.visibility import DENIED, REFUSED, visible_to
from pausegate.directory.callers import Action, Caller
from pausegate.directory.people import Directory
from pausegate.runs.context import Context, now
from pausegate.runs.pauses import own_live_pauses
from pausegate.store.tables import approval_seats, audit, pauses


async def view_of(
    sql: AsyncConnection, directory: Directory, caller: Caller, request: Request, seats: list[Seat]
) -> RequestView:
    [view] = await views_of(sql, directory, caller, [request], {request.id: seats})
    if request.status == Status.PENDING and request.rules.behavior != "first_response":
        view.decision_progress = tally(request.rules, seats)
    view.attachments = await attachments_of(sql, request.id) or None
    return view


async def get_request(context: Context, caller: Caller, request_id: str) -> RequestView:
    async with context.database.snapshot() as sql:
        request = await _require_visible(sql, caller, request_id)
        view = await view_of(
            sql, context.directory, caller, request, (await seats_of(sql, [request_id]))[request_id]
        )
        view.viewer.verbs = await _verbs(sql, caller, request, view.viewer)
        if request.status != Status.PENDING:
            view.next_id = await _next_round(sql, caller, request_id)
    return view


async def get_outcome(context: Context, caller: Caller, request_id: str) -> Outcome:
    """For someone who was asked, and no longer sees the request: it has closed, or moved on."""
    seats = approval_seats.c
    async with context.database.snapshot() as sql:
        holders = [caller.id, *await delegators_of(sql, caller.id)]
        was_asked = exists().where(
            seats.request_id == columns.id, seats.holder.in_(holders), seats.status != SeatStatus.LAPSED
        )
        request = await require_request(sql, request_id, was_asked)
        closer = (
            await sql.scalar(select(pauses.c.ended_by).filter_by(id=request.pause_id))
            if request.status != Status.SUPERSEDED
            else None
        )
        return Outcome(
            request.title or request.flow_label,
            request.node_label,
            request.status,
            request.completed_at,
            (await context.directory.names(sql, [closer])).get(closer) if closer else None,
            await _next_round(sql, caller, request_id),
        )


async def _next_round(sql: AsyncConnection, caller: Caller, request_id: str) -> str | None:
    following: str | None = await sql.scalar(
        select(columns.id).where(columns.previous_id == request_id, await visible_to(sql, caller))
    )
    return following


async def get_attachment(
    context: Context, caller: Caller, request_id: str, file_id: str
) -> tuple[str, bytes]:
    async with context.database.snapshot() as sql:
        return await content_of(sql, (await _require_visible(sql, caller, request_id)).id, file_id)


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
        await sql.scalar(select(columns.id).where(columns.id == request_id, await visible_to(sql, caller)))
    )


async def _require_visible(sql: AsyncConnection, caller: Caller, request_id: str) -> Request:
    return await require_request(sql, request_id, await visible_to(sql, caller))


async def _verbs(sql: AsyncConnection, caller: Caller, request: Request, viewer: Viewer) -> set[str]:
    """Those that are worth offering. Each checks for itself."""
    if request.status == Status.RETURNED and viewer.is_submitter:
        is_back = any(is_rework_of(pause, request) for pause in await own_live_pauses(sql, request.run_id))
        return {"resubmit", "recall"} if is_back else set()
    offers = [
        (viewer.can_act, {"approve", "reject", "reassign", "comment", "request_info", "attach"}),
        (viewer.can_act and request.can_revise, {"revise"}),
        (viewer.can_override, {"approve", "reject"}),
        (viewer.is_submitter, {"comment", "remind", "recall", "attach"}),
        (caller.is_admin, {"reassign", "recall", "attach"}),
    ]
    return {
        verb for applies, verbs in offers if applies and request.status == Status.PENDING for verb in verbs
    }


async def views_of(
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
        "title": request.title,
        "binds": request.rules.binds,
        "status_field": request.rules.approval_status_field,
        "needs_admin": (request.status == Status.PENDING and request.needs_admin) or None,
    }
    if request.status == Status.PENDING:
        shown["age_seconds"] = max(0, int((now() - request.created_at).total_seconds()))
    return RequestView.model_validate(shown)
