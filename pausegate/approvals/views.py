"""A request and its audit trail, as callers see them."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from pydantic import Field

from pausegate.approvals.attachments import Attachment
from pausegate.approvals.requests import Status
from pausegate.approvals.seats import Tally
from pausegate.interpreter.values import JsonObject
from pausegate.views import SnakeView, Timestamp


class Viewer(SnakeView):
    can_act: bool
    is_submitter: bool
    can_override: bool
    verbs: set[str] = Field(set(), exclude=True)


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
    can_revise: bool
    payload: JsonObject = Field(description="The snapshot that is being decided. It never changes.")
    payload_hash: str = Field(description="SHA-256 of the snapshot's canonical JSON (RFC 8785).")
    round: int | None = Field(None, description="From the second on.")
    previous_id: str | None = Field(None, alias="previous_request_id")
    changes: list[JsonObject] | None = Field(
        None, description="Since the round before: `field`, `from` and `to`."
    )
    submitter_id: str | None = None
    submitter_name: str | None = None
    flow_run_id: str
    flow_node_id: str
    current_step: str
    pending_approvers: list[str]
    pending_approver_names: dict[str, str]
    needs_admin: bool | None = Field(None, description="Those who are asked are too few to approve it.")
    decision_outputs: list[str] | None = None
    decision_output_defs: list[JsonObject] | None = None
    created_at: Timestamp
    completed_at: Timestamp | None = None
    age_seconds: int | None = Field(None, description="While it is pending.")
    escalate_at: Timestamp | None = Field(None, alias="sla_due_at")
    expires_at: Timestamp | None = None
    decision_progress: Tally | None = None
    attachments: list[Attachment] | None = None
    viewer: Viewer
    is_overdue: bool = Field(description="It has been escalated.")
    next_id: str | None = Field(None, alias="next_request_id")
    # For the console.
    title: str | None = Field(None, exclude=True)
    binds: list[str] = Field([], exclude=True)
    outputs: JsonObject = Field({}, exclude=True)
    status_field: str | None = Field(None, exclude=True)


class ActionView(SnakeView):
    id: str
    request_id: str
    step_name: str
    action: str
    actor_id: str | None = Field(None, description="Absent when a deadline or a rule acted.")
    actor_name: str | None = None
    on_behalf_of: str | None = None
    comment: str | None = None
    via_override: bool | None = None
    reassign_from: str | None = None
    reassign_to: str | None = None
    escalation: str | None = None
    verb: str | None = Field(None, description="What was refused.")
    outputs: JsonObject | None = None
    attachments: list[dict[str, Any]] | None = None
    payload_hash: str | None = None
    created_at: Timestamp


class RequestPage(SnakeView):
    data: list[RequestView]
    total: int | None = Field(
        None, description="Only when a `limit` was given. Past 1,000, only on the last page."
    )
    has_more: bool = Field(alias="hasMore")


@dataclass(frozen=True)
class Outcome:
    """No more than the notice that asked for it told, and how it ended."""

    heading: str
    step: str
    status: str
    closed_at: datetime | None
    by: str | None
    next_id: str | None
