"""The audit log. A row commits in the same transaction as what it records, before the flow moves."""

from pausegate.interpreter.values import Json
from pausegate.runs.context import Transaction, now
from pausegate.store.tables import audit


async def record(
    tx: Transaction,
    action: str,
    actor_id: str | None,
    *,
    run_id: str,
    request_id: str | None = None,
    comment: str | None = None,
    **detail: Json,
) -> None:
    row = {
        "action": action,
        "actor_id": actor_id,
        "run_id": run_id,
        "request_id": request_id,
        "comment": comment,
        "detail": detail,
        "created_at": now(),
    }
    await tx.sql.execute(audit.insert(), row)
