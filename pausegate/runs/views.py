"""A run as callers are shown it."""

from typing import Literal

from pydantic import Field

from pausegate.dispatch.reading import DispatchView
from pausegate.interpreter.values import JsonObject
from pausegate.runs.rest import Summary, Waiting
from pausegate.runs.run import RunStatus
from pausegate.views import Page, Timestamp, View

STEPS_SHOWN = 1000


class StepError(View):
    code: str
    message: str


class ClosedEdge(View):
    node_id: str
    edge_id: str


class Step(View):
    node_id: str
    node_type: str
    status: Literal["success", "failure", "skipped"]
    started_at: Timestamp
    duration_ms: int
    error: StepError | None = None
    skipped_by: ClosedEdge | None = None
    parent_node_id: str | None = None
    region_kind: Literal["loop-body", "parallel-branch", "try", "catch"] | None = None
    iteration: int | None = None
    branch: int | None = None
    metrics: dict[str, int] | None = None


class TriggerView(View):
    type: str
    user_id: str | None = None
    object: str | None = None
    record_id: str | None = None
    submitted_by: str | None = None
    workflow_id: str | None = None


class HeldSignal(View):
    signal: str
    status: Literal["held", "expired", "refused"]
    created_at: Timestamp
    expires_at: Timestamp
    problem: str | None = None


class TemporalView(View):
    namespace: str
    workflow_id: str


class RunView(View):
    id: str
    flow_name: str
    flow_version: int = Field(description="The `version` that the flow's author wrote.")
    flow_revision: int = Field(description="The stored revision that the run stays on.")
    status: RunStatus
    trigger: TriggerView
    business_key: str | None = None
    parent_id: str | None = Field(None, alias="parentRunId")
    started_at: Timestamp
    completed_at: Timestamp | None = None
    pruned_at: Timestamp | None = Field(None, description="Since then, only its evidence is kept.")
    duration_ms: int | None = None
    output: JsonObject | None = None
    error: str | None = None
    variables: JsonObject | None = None
    waiting_for: list[Waiting] | None = None
    summary: Summary
    step_count: int
    steps: list[Step] = Field(description=f"The last {STEPS_SHOWN}.")
    dispatches: list[DispatchView] | None = Field(None, description="Only when a single run is read.")
    temporal: TemporalView | None = Field(None, description="Only when a single run is read.")
    held_signals: list[HeldSignal] | None = Field(None, description="Only when a single run is read.")


class PausePage(Page):
    pauses: list[Waiting]


class RunPage(Page):
    runs: list[RunView]
