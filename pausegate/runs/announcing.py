"""Lifecycle webhooks. Each is queued with the step that it tells of, and holds ids, never a run's values."""

from pausegate.interpreter.values import Json
from pausegate.notifications.lifecycle import queue_event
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
        await queue_event(tx.sql, new_id("msg"), kind, about | data)
