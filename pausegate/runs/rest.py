"""Where a run has come to rest, and what it waits for there."""

from collections.abc import Sequence
from typing import Any, Literal

from pydantic import Field
from sqlalchemy.ext.asyncio import AsyncConnection

from pausegate.approvals.seats import pending_by_pause
from pausegate.interpreter.messages import PauseKind
from pausegate.interpreter.values import JsonObject
from pausegate.runs.context import now
from pausegate.runs.pauses import Pause
from pausegate.runs.run import Run, RunStatus
from pausegate.views import Timestamp, View


class Waiting(View):
    pause_id: str
    node_id: str
    kind: PauseKind
    since: Timestamp
    signal: str | None = None
    due_at: Timestamp | None = Field(None, description="When it ends by itself. Without this, it never does.")
    request_id: str | None = None
    pending_approvers: list[str] | None = None
    dispatch_id: str | None = None
    problem: str | None = Field(None, description="Why the outcome of a write is unknown.")


class ScreenView(View):
    node_id: str
    pause_id: str
    title: str
    description: str | None = None
    fields: list[dict[str, Any]]


class NodeCounts(View):
    node_id: str
    node_type: str
    status: Literal["success", "failure", "skipped"]
    runs: int
    failures: int
    skipped: int


class GateCounts(View):
    node_id: str
    edge_id: str
    target_node_id: str
    skipped: int


class Summary(View):
    selected: int
    acted: int
    skipped: int
    unmeasured: int
    failed: int
    gates: list[GateCounts]
    nodes: list[NodeCounts]


class Rest(View):
    run_id: str
    status: RunStatus
    duration_ms: int
    summary: Summary | None = None
    output: JsonObject | None = None
    error: str | None = None
    message: str | None = None
    screen: ScreenView | None = None
    waiting_for: list[Waiting] | None = None


async def rest_of(sql: AsyncConnection, run: Run, open_pauses: Sequence[Pause]) -> Rest:
    reached = {"run_id": run.id, "status": run.status, "duration_ms": run.milliseconds_until(now())}
    if run.is_over:
        return Rest.model_validate({**(run.ending or {}), **reached, "summary": run.summary})
    screen = next((screen_of(pause) for pause in open_pauses if pause.kind == PauseKind.SCREEN), None)
    return Rest.model_validate({**reached, "screen": screen, "waiting_for": await waiting(sql, open_pauses)})


def screen_of(pause: Pause) -> ScreenView:
    return ScreenView.model_validate({**pause.detail, "pauseId": pause.id})


async def waiting(sql: AsyncConnection, pauses: Sequence[Pause]) -> list[Waiting]:
    """One entry for each pause, in the same order."""
    approvals = [pause.id for pause in pauses if pause.kind == PauseKind.APPROVAL]
    requests = await pending_by_pause(sql, approvals) if approvals else {}
    entries = []
    for pause in pauses:
        request_id, approvers = requests.get(pause.id, (None, None))
        entries.append(
            Waiting(
                pause_id=pause.id,
                node_id=pause.node_id,
                kind=PauseKind(pause.kind),
                since=pause.opened_at,
                signal=pause.signal,
                due_at=pause.due_at,
                request_id=request_id,
                pending_approvers=approvers,
                dispatch_id=pause.detail.get("dispatchId"),
                problem=pause.detail.get("problem"),
            )
        )
    return entries
