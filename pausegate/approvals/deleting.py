"""Deleting records. A pending request on one closes, and its node fails."""

from pausegate.approvals.case import Case
from pausegate.approvals.closing import close
from pausegate.approvals.locks import pending_on
from pausegate.approvals.requests import Status
from pausegate.interpreter.failures import FailureKind
from pausegate.interpreter.values import JsonObject
from pausegate.records.contract import Change
from pausegate.runs import inbox, pauses
from pausegate.runs.record_writes import RecordWriter


async def delete_records(writer: RecordWriter, object_name: str, where: JsonObject) -> list[Change]:
    changes, tx, by = await writer.delete(object_name, where), writer.tx, writer.actor.user_id
    orphans = await tx.sql.scalars(pending_on(object_name, [change.record["id"] for change in changes], None))
    for request_id in sorted(orphans):
        if (case := await Case.lock(tx, request_id)).is_pending:
            await case.audit("cancel", by, "Its record was deleted")
            await close(case, Status.CANCELLED)
            await pauses.claim(
                tx,
                case.run,
                inbox.failure(case.request.pause_id, "its record was deleted", FailureKind.GUARD),
                by,
            )
    return changes
