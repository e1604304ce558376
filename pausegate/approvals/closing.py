"""Closing requests, with a decision or because their run has no more use for them."""

from sqlalchemy import select, update

from pausegate.approvals.audit import record
from pausegate.approvals.seats import Status
from pausegate.runs.context import Transaction, now
from pausegate.store.tables import approval_requests, approval_seats


async def close_request(tx: Transaction, request_id: str, status: Status) -> None:
    request = update(approval_requests).filter_by(id=request_id)
    await tx.sql.execute(request.values(status=status, completed_at=now()))
    unused = update(approval_seats).filter_by(request_id=request_id, status=Status.PENDING)
    await tx.sql.execute(unused.values(status=Status.CANCELLED))


async def close_requests(
    tx: Transaction, run_id: str, by: str | None, reason: str | None, pause_id: str | None = None
) -> None:
    pending = select(approval_requests.c.id).filter_by(run_id=run_id, status=Status.PENDING)
    if pause_id is not None:
        pending = pending.filter_by(pause_id=pause_id)
    for request_id in (await tx.sql.scalars(pending)).all():
        await record(tx, "cancel", by, run_id=run_id, request_id=request_id, comment=reason)
        await close_request(tx, request_id, Status.CANCELLED)
