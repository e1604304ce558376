"""Opening a request for an approval pause."""

from pausegate.approvals.audit import record
from pausegate.approvals.seats import Status, resolve_slate
from pausegate.interpreter.nodes import Approval
from pausegate.interpreter.values import content_hash
from pausegate.runs import pauses
from pausegate.runs.context import Context, now
from pausegate.runs.lifecycle import settle
from pausegate.runs.pauses import PauseStatus
from pausegate.runs.run import flow_of, new_id
from pausegate.store import tables


async def open_request(context: Context, run_id: str, pause_id: str) -> None:
    """Store the request, its hashed snapshot and its slate together. A repeat does nothing."""
    async with context.transaction() as tx:
        run = await tx.runs.find(run_id)
        pause = run and await pauses.find_pause(tx.sql, pause_id)
        if not run or not pause or (pause.run_id, pause.status) != (run_id, PauseStatus.OPENING):
            return
        flow = await flow_of(tx.sql, run)
        node = flow.nodes_by_id[pause.node_id]
        assert isinstance(node, Approval)

        request_id, payload = new_id("areq"), pause.detail["snapshot"]
        barred = [run.started_by] if node.config.exclude_submitter and run.started_by else []
        seats = await resolve_slate(tx.sql, context.directory, request_id, node.config.approvers, barred)
        payload_hash = content_hash(payload)
        request = {
            "id": request_id,
            "pause_id": pause.id,
            "run_id": run.id,
            "flow_name": flow.name,
            "flow_label": flow.label,
            "node_id": node.id,
            "node_label": node.label,
            "behavior": node.config.behavior,
            "submitter_id": run.started_by,
            "barred": barred,
            "payload": payload,
            "payload_hash": payload_hash,
            "status": Status.PENDING,
            "created_at": now(),
        }
        await tx.sql.execute(tables.approval_requests.insert(), request)
        if seats:
            await tx.sql.execute(tables.approval_seats.insert(), [vars(seat) for seat in seats])
        await record(
            tx, "submit", run.started_by, run_id=run.id, request_id=request_id, payload_hash=payload_hash
        )
        await pauses.move(tx, PauseStatus.OPEN, tables.pauses.c.id == pause.id)
        await settle(tx, run)
