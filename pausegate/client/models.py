"""What the API answers. Fractions are `Decimal`, and keys that a later server adds are ignored."""

from datetime import datetime
from typing import Any, Generic, TypeVar

from msgspec import Struct

T = TypeVar("T")


class _Camel(Struct, frozen=True, kw_only=True, omit_defaults=True, rename="camel"):
    pass


class Waiting(_Camel, frozen=True):
    pause_id: str
    run_id: str
    node_id: str
    kind: str
    since: datetime
    flow_name: str = ""
    business_key: str | None = None
    signal: str | None = None
    due_at: datetime | None = None
    request_id: str | None = None
    pending_approvers: list[str] = []
    dispatch_id: str | None = None
    problem: str | None = None


class Result(_Camel, frozen=True):
    """Where a run has come to rest. `running` means that it has not yet, and `skipped` that none started."""

    status: str = "completed"
    run_id: str | None = None
    output: dict[str, Any] = {}
    error: str | None = None
    screen: dict[str, Any] | None = None
    waiting_for: list[Waiting] = []


class Dispatch(_Camel, frozen=True):
    id: str
    run_id: str
    flow_name: str
    node_id: str
    key: str
    status: str
    in_doubt: bool
    possible_duplicate: bool
    attempts: int
    method: str | None = None
    url: str | None = None
    body: str | None = None
    name: str | None = None
    arguments: list[Any] | None = None
    downstream_id: str | None = None
    problem: str | None = None
    attempt_log: list[dict[str, Any]] = []


class Run(_Camel, frozen=True):
    id: str
    flow_name: str
    status: str
    started_at: datetime
    trigger: dict[str, Any]
    flow_revision: int
    business_key: str | None = None
    completed_at: datetime | None = None
    output: dict[str, Any] = {}
    error: str | None = None
    variables: dict[str, Any] = {}
    waiting_for: list[Waiting] = []
    steps: list[dict[str, Any]] = []
    dispatches: list[Dispatch] = []
    temporal: dict[str, str] = {}


class Request(Struct, frozen=True, omit_defaults=True):
    id: str
    status: str
    process_label: str
    step_label: str
    flow_run_id: str
    flow_node_id: str
    payload: dict[str, Any]
    payload_hash: str
    pending_approvers: list[str]
    created_at: datetime
    submitter_id: str | None = None
    record_id: str | None = None
    record_title: str | None = None
    round: int = 1
    changes: list[dict[str, Any]] = []


class Action(Struct, frozen=True, omit_defaults=True):
    action: str
    created_at: datetime
    actor_id: str | None = None
    comment: str | None = None
    via_override: bool = False


class Reply(_Camel, frozen=True):
    request: Request
    run_id: str
    resumed: bool
    finalized: bool = False


class Revision(_Camel, frozen=True):
    revision: int
    published_by: str
    published_at: datetime
    live_runs: int
    parked_at: dict[str, int]


class Applied(_Camel, frozen=True):
    name: str
    revision: int
    changed: bool
    older: list[Revision]


class Concern(_Camel, frozen=True):
    kind: str
    run_id: str
    flow_name: str
    since: datetime
    problem: str
    node_id: str | None = None
    request_id: str | None = None
    dispatch_id: str | None = None


class Attention(_Camel, frozen=True):
    counts: dict[str, int]
    items: list[Concern]


class Repair(_Camel, frozen=True):
    run_id: str
    outcome: str
    problem: str | None = None
    nodes: dict[str, str] = {}


class Page(Struct, Generic[T], frozen=True):
    items: list[T]
    # Pass it as `cursor` for the next page. None on the last.
    next_cursor: str | None = None
