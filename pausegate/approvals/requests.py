"""A request's row."""

from dataclasses import dataclass, fields
from datetime import datetime
from enum import StrEnum
from functools import cached_property

from sqlalchemy import ColumnElement, bindparam, select
from sqlalchemy.ext.asyncio import AsyncConnection

from pausegate.errors import RequestNotFound
from pausegate.interpreter.nodes.approval_config import ApprovalConfig
from pausegate.interpreter.values import JsonObject
from pausegate.store.prepared import Prepared, among
from pausegate.store.tables import approval_requests

columns = approval_requests.c


class Status(StrEnum):
    PENDING = "pending"
    APPROVED = "approved"
    REJECTED = "rejected"
    RETURNED = "returned"
    RECALLED = "recalled"
    EXPIRED = "expired"
    SUPERSEDED = "superseded"
    CANCELLED = "cancelled"


@dataclass
class Request:
    id: str
    pause_id: str
    run_id: str
    root_id: str
    flow_name: str
    flow_label: str
    node_id: str
    node_label: str
    # Each pass through a loop has rounds of its own.
    region: str
    config: JsonObject
    can_revise: bool
    submitter_id: str | None
    barred: list[str]
    # The approval nodes of the same run whose approvers are barred too.
    distinct_from: list[str]
    object_name: str | None
    record_id: str | None
    lock_record: bool
    # With a `subject`, the names that it depends on. Else every field of the record counts.
    watched: list[str] | None
    record_revision: int
    round: int
    # How many send-backs and changes have led to this round.
    revisions: int
    previous_id: str | None
    changes: list[JsonObject] | None
    payload: JsonObject
    payload_hash: str
    outputs: JsonObject
    status: str
    created_at: datetime
    clock_from: datetime
    escalate_at: datetime | None = None
    remind_at: datetime | None = None
    expires_at: datetime | None = None
    completed_at: datetime | None = None
    needs_admin: bool = False
    is_overdue: bool = False

    @cached_property
    def rules(self) -> ApprovalConfig:
        return ApprovalConfig.model_validate(self.config)

    @property
    def next_due(self) -> datetime | None:
        return min(filter(None, (self.escalate_at, self.remind_at, self.expires_at)), default=None)

    @property
    def ends_by_itself_at(self) -> datetime | None:
        escalation = self.rules.active_escalation
        decides = escalation and escalation.action in ("auto_approve", "auto_reject")
        return min(filter(None, (self.escalate_at if decides else None, self.expires_at)), default=None)

    @property
    def title(self) -> str | None:
        names = ("name", "title", "subject", "label")
        return next((self.payload[name] for name in names if isinstance(self.payload.get(name), str)), None)

    def as_row(self) -> JsonObject:
        return {field.name: getattr(self, field.name) for field in fields(self)}


_newest_first = select(approval_requests).order_by(columns.created_at.desc(), columns.id.desc())
_ONE = Prepared(_newest_first.filter_by(id=bindparam("request")))
_PENDING_AT = Prepared(
    _newest_first.where(among(columns.pause_id, "pauses")).filter_by(status=Status.PENDING)
)
_LAST_AT = Prepared(
    _newest_first.filter_by(
        run_id=bindparam("run"), node_id=bindparam("node"), region=bindparam("place")
    ).limit(1)
)


async def find_requests(
    sql: AsyncConnection, *conditions: ColumnElement[bool], limit: int | None = None
) -> list[Request]:
    """Newest first."""
    query = _newest_first.where(*conditions)
    return [Request(**row) for row in (await sql.execute(query.limit(limit))).mappings()]


async def pending_at(sql: AsyncConnection, pause_ids: list[str]) -> list[Request]:
    return [Request(**row) for row in await _PENDING_AT.rows(sql, pauses=pause_ids)]


async def round_before(sql: AsyncConnection, new: Request) -> Request | None:
    row = await _LAST_AT.first(sql, run=new.run_id, node=new.node_id, place=new.region)
    return Request(**row) if row else None


async def require_request(sql: AsyncConnection, request_id: str, *conditions: ColumnElement[bool]) -> Request:
    if conditions:
        for request in await find_requests(sql, columns.id == request_id, *conditions):
            return request
    elif row := await _ONE.first(sql, request=request_id):
        return Request(**row)
    raise RequestNotFound(f"There is no request '{request_id}'")
