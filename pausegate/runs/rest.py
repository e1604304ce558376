"""Where a run has come to rest, and what it waits for there."""

from collections.abc import Sequence
from typing import Any, Literal

from pydantic import Field
from sqlalchemy.ext.asyncio import AsyncConnection

from pausegate.approvals.requests import pending_at
from pausegate.approvals.seats import pending_holders, seats_of
from pausegate.interpreter.messages import PauseKind
from pausegate.interpreter.values import JsonObject
from pausegate.runs.context import now
from pausegate.runs.pauses import Pause, open_under, shows_screen
from pausegate.runs.run import Run, RunStatus
from pausegate.views import Timestamp, View


class Waiting(View):
    pause_id: str
    run_id: str = Field(description="The run itself, or the child in which the pause lies.")
    flow_name: str
    business_key: str | None = None
    node_id: str
    kind: PauseKind
    since: Timestamp
    signal: str | None = None
    due_at: Timestamp | None = Field(None, description="When its timer or deadline ends it.")
    waits_forever: bool = Field(description="Whether nothing but a caller can end it.")
    request_id: str | None = None
    pending_approvers: list[str] | None = None
    dispatch_id: str | None = None
    problem: str | None = Field(None, description="What holds it, or why it needs an operator.")


class ScreenView(View):
    node_id: str
    pause_id: str
    title: str
    description: str | None = None
    fields: list[dict[str, Any]]
    kind: Literal["object-form"] | None = None
    object_name: str | None = None
    mode: Literal["create", "edit"] | None = None
    record_id: str | None = None
    defaults: JsonObject | None = None
    id_variable: str | None = None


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
    flow_name: str
    status: RunStatus
    duration_ms: int
    summary: Summary | None = None
    output: JsonObject | None = None
    error: str | None = None
    message: str | None = None
    screen: ScreenView | None = None
    waiting_for: list[Waiting] | None = None
    repairable: bool = False
    # In place of a rest, for a signal that came before its wait.
    held_until: Timestamp | None = None


async def rest_of(sql: AsyncConnection, run: Run) -> Rest:
    reached = {
        "run_id": run.id,
        "flow_name": run.flow_name,
        "status": run.status,
        "duration_ms": run.milliseconds_until(now()),
    }
    if run.is_over:
        return Rest.model_validate(
            {**(run.ending or {}), **reached, "summary": run.summary, "repairable": run.is_restorable}
        )
    open_pauses = await open_under(sql, run)
    screen = next((screen_of(pause) for pause in open_pauses if shows_screen(run, pause)), None)
    return Rest.model_validate({**reached, "screen": screen, "waiting_for": await waiting(sql, open_pauses)})


def screen_of(pause: Pause) -> ScreenView:
    return ScreenView.model_validate({**pause.detail, "pauseId": pause.id})


async def waiting(sql: AsyncConnection, pauses: Sequence[Pause]) -> list[Waiting]:
    """One entry for each pause, in the same order."""
    approvals = [pause.id for pause in pauses if pause.kind == PauseKind.APPROVAL]
    found = await pending_at(sql, approvals) if approvals else []
    requests, seats = (
        {each.pause_id: each for each in found},
        await seats_of(sql, [each.id for each in found]) if found else {},
    )
    entries = []
    for pause in pauses:
        shown = {**pause.detail, **vars(pause), "pause_id": pause.id, "since": pause.opened_at}
        shown["due_at"] = pause.due_at or pause.detail.get("until")
        if request := requests.get(pause.id):
            shown |= {
                "request_id": request.id,
                "pending_approvers": pending_holders(seats[request.id]),
                "due_at": request.ends_by_itself_at,
                "problem": "Too few approvers: it needs an admin" if request.needs_admin else None,
            }
        entries.append(Waiting.model_validate(shown | {"waits_forever": shown["due_at"] is None}))
    return entries
