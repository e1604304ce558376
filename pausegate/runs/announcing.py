"""Lifecycle webhooks. Each is queued with the step that it tells of, and holds ids, never a run's values."""

from pausegate.interpreter.values import Json, fingerprint
from pausegate.notifications.lifecycle import queue_event
from pausegate.runs import pauses
from pausegate.runs.context import Transaction
from pausegate.runs.run import Run, new_id


async def announce(tx: Transaction, kind: str, run: Run, **data: Json) -> None:
    if tx.context.settings.lifecycle_webhook_url:
        about = {
            "runId": run.id,
            "flowName": run.flow_name,
            "businessKey": run.business_key,
            "parentRunId": run.parent_id,
        }
        event_id = await _id_of_rest(tx, run) if kind == "run.paused" else new_id("msg")
        await queue_event(tx.sql, event_id, kind, about | data)


async def _id_of_rest(tx: Transaction, run: Run) -> str:
    """A held write comes to rest again after each try, which is no news."""
    waits = [
        [pause.kind, pause.detail.get("dispatchId") or [pause.id, pause.opened_at.isoformat()]]
        for pause in await pauses.open_under(tx.sql, run)
    ]
    return f"msg_{fingerprint([run.id, run.epoch, waits])[:32]}"
