"""Reading requests and their audit trail, as far as the caller may see them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from pydantic import Field
from sqlalchemy import ColumnElement, Row, Text, func, or_, select, true, type_coerce, union
from sqlalchemy.ext.asyncio import AsyncConnection

from pausegate.approvals.seats import VACANCY, Status, pending_holders, seats_for, seats_of
from pausegate.directory.people import Directory
from pausegate.directory.tokens import Caller
from pausegate.errors import RequestNotFound
from pausegate.interpreter.values import JsonObject
from pausegate.runs.context import Context
from pausegate.store.tables import approval_requests as requests
from pausegate.store.tables import approval_seats, audit
from pausegate.views import SnakeView, Timestamp

LARGEST_PAGE = 200


class DecisionProgress(SnakeView):
    behavior: str
    got: int
    need: int


class Viewer(SnakeView):
    can_act: bool
    is_submitter: bool
    can_override: bool


class RequestView(SnakeView):
    id: str
    status: Status
    process_name: str
    process_label: str
    step_label: str
    object_name: str | None = None
    record_id: str | None = None
    record_title: str | None = None
    lock_record: bool
    payload: JsonObject = Field(description="The snapshot that is being decided. It never changes.")
    payload_hash: str = Field(description="SHA-256 of the snapshot's canonical JSON (RFC 8785).")
    submitter_id: str | None = None
    submitter_name: str | None = None
    flow_run_id: str
    flow_node_id: str
    current_step: str
    pending_approvers: list[str]
    pending_approver_names: dict[str, str]
    created_at: Timestamp
    completed_at: Timestamp | None = None
    decision_progress: DecisionProgress | None = None
    viewer: Viewer


class ActionView(SnakeView):
    id: str
    request_id: str
    step_name: str
    action: str
    actor_id: str | None = None
    actor_name: str | None = None
    comment: str | None = None
    via_override: bool | None = None
    payload_hash: str | None = None
    created_at: Timestamp


class RequestPage(SnakeView):
    data: list[RequestView]
    total: int | None = Field(None, description="Only when a `limit` was given.")
    has_more: bool = Field(alias="hasMore")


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


async def require_request(
    sql: AsyncConnection, request_id: str, *conditions: ColumnElement[bool]
) -> Row[Any]:
    row = (await sql.execute(select(requests).where(requests.c.id == request_id, *conditions))).first()
    if row is None:
        raise RequestNotFound(f"There is no request '{request_id}'")
    return row


async def view_of(sql: AsyncConnection, directory: Directory, caller: Caller, request_id: str) -> RequestView:
    row = await require_request(sql, request_id, await _visible_to(sql, directory, caller))
    [view] = await _views(sql, directory, caller, [row], with_progress=True)
    return view


async def get_request(context: Context, caller: Caller, request_id: str) -> RequestView:
    async with context.database.snapshot() as sql:
        return await view_of(sql, context.directory, caller, request_id)


async def list_requests(context: Context, caller: Caller, wanted: RequestFilter) -> RequestPage:
    limit = wanted.limit or LARGEST_PAGE
    async with context.database.snapshot() as sql:
        conditions = [await _visible_to(sql, context.directory, caller), *_conditions(wanted)]
        query = (
            select(requests).where(*conditions).order_by(requests.c.created_at.desc(), requests.c.id.desc())
        )
        rows = (await sql.execute(query.limit(limit + 1).offset(wanted.offset))).all()
        total = wanted.limit and await sql.scalar(
            select(func.count()).select_from(requests).where(*conditions)
        )
        views = await _views(sql, context.directory, caller, rows[:limit], with_progress=False)
    return RequestPage(data=views, total=total, has_more=len(rows) > limit)


async def list_actions(context: Context, caller: Caller, request_id: str) -> list[ActionView]:
    async with context.database.snapshot() as sql:
        request = await require_request(sql, request_id, await _visible_to(sql, context.directory, caller))
        rows = (
            await sql.execute(select(audit).filter_by(request_id=request_id).order_by(audit.c.number))
        ).all()
        names = await context.directory.names(sql, {row.actor_id for row in rows})
    return [
        ActionView.model_validate(
            {
                **row.detail,
                **row._mapping,
                "id": f"aact_{row.number}",
                "step_name": request.node_id,
                "actor_name": names.get(row.actor_id),
            }
        )
        for row in rows
    ]


async def _visible_to(sql: AsyncConnection, directory: Directory, caller: Caller) -> ColumnElement[bool]:
    """Admins, the submitter, pending approvers, and anyone who has acted."""
    if caller.is_admin:
        return true()
    holders = [caller.id, *(VACANCY + name for name in await directory.positions_of(sql, caller.id))]
    submitted = requests.alias()
    return requests.c.id.in_(
        union(
            select(submitted.c.id).where(submitted.c.submitter_id == caller.id),
            _pending_with(holders),
            select(audit.c.request_id).where(audit.c.actor_id == caller.id),
        )
    )


def _pending_with(holders: Sequence[str]) -> Any:
    seats = approval_seats.c
    return select(seats.request_id).where(seats.holder.in_(holders), seats.status == Status.PENDING)


def _conditions(wanted: RequestFilter) -> list[ColumnElement[bool]]:
    conditions: list[ColumnElement[bool]] = []
    if wanted.statuses:
        conditions.append(requests.c.status.in_(wanted.statuses))
    if wanted.submitter_id:
        conditions.append(requests.c.submitter_id == wanted.submitter_id)
    if wanted.object_name:
        conditions.append(requests.c.object_name == wanted.object_name)
    if wanted.record_id:
        conditions.append(requests.c.record_id == wanted.record_id)
    if wanted.approver_ids:
        conditions.append(requests.c.id.in_(_pending_with(wanted.approver_ids)))
    if wanted.text:
        names = ("flow_name", "flow_label", "node_label", "submitter_id", "payload")
        searched = [type_coerce(requests.c[name], Text) for name in names]
        conditions.append(or_(*(column.icontains(wanted.text, autoescape=True) for column in searched)))
    return conditions


async def _views(
    sql: AsyncConnection,
    directory: Directory,
    caller: Caller,
    rows: Sequence[Row[Any]],
    *,
    with_progress: bool,
) -> list[RequestView]:
    all_seats = await seats_of(sql, [row.id for row in rows])
    people = {seat.holder for seats in all_seats.values() for seat in seats} | {
        row.submitter_id for row in rows
    }
    names = await directory.names(sql, people)
    held = await directory.positions_of(sql, caller.id)
    views = []
    for row in rows:
        seats = all_seats[row.id]
        pending = pending_holders(seats)
        may_decide = row.status == Status.PENDING and caller.id not in row.barred
        can_act = may_decide and bool(seats_for(caller.id, held, seats))
        has_voted = any(seat.holder == caller.id and seat.status != Status.PENDING for seat in seats)
        progress = None
        if with_progress and row.status == Status.PENDING and row.behavior != "first_response":
            progress = DecisionProgress(behavior=row.behavior, got=len(seats) - len(pending), need=len(seats))
        views.append(
            RequestView(
                id=row.id,
                status=row.status,
                process_name=f"flow:{row.flow_name}",
                process_label=row.flow_label,
                step_label=row.node_label,
                object_name=row.object_name,
                record_id=row.record_id,
                record_title=row.record_id and _title(row.payload),
                lock_record=row.lock_record,
                payload=row.payload,
                payload_hash=row.payload_hash,
                submitter_id=row.submitter_id,
                submitter_name=names.get(row.submitter_id),
                flow_run_id=row.run_id,
                flow_node_id=row.node_id,
                current_step=row.node_id,
                pending_approvers=pending,
                pending_approver_names={holder: names[holder] for holder in pending if holder in names},
                created_at=row.created_at,
                completed_at=row.completed_at,
                decision_progress=progress,
                viewer=Viewer(
                    can_act=can_act,
                    is_submitter=caller.id == row.submitter_id,
                    can_override=may_decide and caller.is_admin and not has_voted,
                ),
            )
        )
    return views


def _title(record: JsonObject) -> str | None:
    return next(
        (record[name] for name in ("name", "title", "subject", "label") if isinstance(record.get(name), str)),
        None,
    )
