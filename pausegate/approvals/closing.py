"""Closing requests, with a decision or because there is no more use for them."""

import logging

from pausegate.approvals.case import Case
from pausegate.approvals.requests import Status, columns, find_requests
from pausegate.approvals.seats import SeatStatus
from pausegate.errors import PausegateError, ResumeTargetLost
from pausegate.interpreter.messages import EventKind
from pausegate.interpreter.values import Json
from pausegate.runs import inbox, pauses
from pausegate.runs.announcing import announce
from pausegate.runs.context import Transaction, now
from pausegate.runs.inbox import Waiter
from pausegate.runs.record_writes import RecordWriter

logger = logging.getLogger(__name__)

DECISIONS = {
    Status.APPROVED: "approve",
    Status.REJECTED: "reject",
    Status.RETURNED: "revise",
    Status.RECALLED: "recall",
    Status.EXPIRED: "expired",
}


async def decide(case: Case, status: Status, by: str | None, **outputs: Json) -> None:
    """Close the request and move its run. The caller has written the audit row."""
    request = case.request
    await close(case, status)
    data = request.outputs | outputs | {"decision": DECISIONS[status], "requestId": request.id}
    event = inbox.new_event(EventKind.DECISION, request.pause_id, data)
    if not await pauses.claim(case.tx, case.run, event, by, Waiter(case.run.id) if by else None):
        raise ResumeTargetLost("The run no longer waits for this request")
    case.moved = case.run, event.id


async def close(case: Case, status: Status) -> None:
    await case.change(status=status, completed_at=now())
    for seat in case.seats:
        seat.status = SeatStatus.UNUSED if seat.is_pending else seat.status
    await case.save_seats()
    await announce(
        case.tx,
        "approval.decided",
        case.run,
        requestId=case.request.id,
        nodeId=case.request.node_id,
        status=status,
    )
    if status != Status.APPROVED or not await _shares_its_field(case):
        try:
            await mirror_status(case)
        except PausegateError as refusal:
            logger.warning(
                "The status of %s was not written to its record: %s",
                case.request.id,
                refusal,
                extra={"run_id": case.run.id},
            )


async def mirror_status(case: Case) -> None:
    request = case.request
    if (field := request.rules.approval_status_field) and request.object_name:
        writer = RecordWriter(case.tx, case.run.user, case.run, as_system=True)
        await writer.update(request.object_name, {"id": request.record_id}, {field: str(request.status)})


async def _shares_its_field(case: Case) -> bool:
    """With another branch that has yet to decide or has said no, the record must not read as approved."""
    request = case.request
    if not (field := request.rules.approval_status_field):
        return False
    same_record = (columns.record_id == request.record_id) & (columns.object_name == request.object_name)
    said_no = columns.status.not_in([Status.APPROVED, Status.SUPERSEDED]) & (
        columns.completed_at > request.created_at
    )
    others = await find_requests(case.tx.sql, same_record, (columns.status == Status.PENDING) | said_no)
    return any(other.rules.approval_status_field == field for other in others)


async def close_requests(
    tx: Transaction, run_id: str, by: str | None, reason: str | None, **where: str
) -> None:
    for case in await Case.pending(tx, run_id=run_id, **where):
        await case.audit("cancel", by, reason)
        await close(case, Status.CANCELLED)


async def supersede(case: Case, by: str | None) -> None:
    await case.audit(
        "supersede", by, "What was put up for approval has changed", payload_hash=case.request.payload_hash
    )
    await close(case, Status.SUPERSEDED)
