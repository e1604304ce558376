"""Deleting records. A pending request on one closes, and its node fails."""

from pausegate.approvals.case import Case
from pausegate.approvals.closing import close
from pausegate.approvals.locks import pending_on
from pausegate.approvals.requests import Status
from pausegate.interpreter.failures import FailureKind
from pausegate.interpreter.values import JsonObject
from pausegate.records.contract import Change
from pausegate.runs import inbox, pauses
from pausegate.runs.context import Transaction
from pausegate.runs.record_writes import RecordWriter


async def delete_records(writer: RecordWriter, object_name: str, where: JsonObject) -> list[Change]:
    changes = await writer.delete(object_name, where)
    await close_requests_on(
        writer.tx, object_name, [change.record["id"] for change in changes], writer.actor.user_id
    )
    return changes


async def close_requests_on(tx: Transaction, object_name: str, deleted: list[str], by: str | None) -> None:
    for request_id in sorted(await tx.sql.scalars(pending_on(object_name, deleted, None))):
        if (case := await Case.lock(tx, request_id)).is_pending:
            await close_orphan(case, by)


async def close_orphan(case: Case, by: str | None) -> None:
    await case.audit("cancel", by, "Its record was deleted")
    await close(case, Status.CANCELLED)
    failure = inbox.failure(case.request.pause_id, "its record was deleted", FailureKind.GUARD)
    await pauses.claim(case.tx, case.run, failure, by)
