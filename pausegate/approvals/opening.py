"""Opening a request for an approval pause."""

from pausegate.approvals.audit import record
from pausegate.approvals.locks import pending_on
from pausegate.approvals.seats import Status, resolve_slate
from pausegate.interpreter.nodes import Approval
from pausegate.interpreter.values import JsonObject, content_hash, is_same
from pausegate.runs import inbox, pauses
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

        object_name, subject = pause.detail.get("object"), pause.detail.get("record")
        record_id = subject["id"] if object_name and subject else None
        if object_name and record_id:
            subject = await context.records.hold(tx.sql, object_name, record_id)
            problem = None if subject else f"record '{record_id}' of '{object_name}' no longer exists"
            if await tx.sql.scalar(pending_on(object_name, [record_id], run.root_id).limit(1)):
                problem = f"record '{record_id}' of '{object_name}' already has a pending request"
            if problem:
                await pauses.move(tx, PauseStatus.CLOSED, tables.pauses.c.id == pause.id)
                await inbox.post(tx, run.id, inbox.failure(pause.id, problem))
                return

        request_id, payload = new_id("areq"), _payload(subject or {}, pause.detail["inputs"])
        barred = [run.started_by] if node.config.exclude_submitter and run.started_by else []
        seats = await resolve_slate(tx.sql, context.directory, request_id, node.config.approvers, barred)
        payload_hash = content_hash(payload)
        request = {
            "id": request_id,
            "pause_id": pause.id,
            "run_id": run.id,
            "root_id": run.root_id,
            "object_name": object_name,
            "record_id": record_id,
            "lock_record": node.config.lock_record and record_id is not None,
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


def _payload(fields: JsonObject, inputs: JsonObject) -> JsonObject:
    """An input that shares a field's name but not its value is shown beside it."""
    others = {
        name: value for name, value in inputs.items() if not (name in fields and is_same(fields[name], value))
    }
    return fields | {f"$input.{name}" if name in fields else name: value for name, value in others.items()}
