"""Carries out the record nodes. A write commits with the turn that asked for it, so it happens once."""

import tenacity

from pausegate.approvals.clearance import require_as_approved
from pausegate.approvals.deleting import delete_records
from pausegate.dispatch.ledger import record_dispatch
from pausegate.errors import FilterTooSlow, LivesElsewhere, PausegateError, RecordNotFound
from pausegate.interpreter.failures import FailureKind, GuardFailure
from pausegate.interpreter.filters import only_id
from pausegate.interpreter.messages import Dispatch, Event, EventKind, RecordCall, RecordRead
from pausegate.interpreter.values import JsonObject
from pausegate.records.contract import Query
from pausegate.runs import inbox
from pausegate.runs.context import Transaction
from pausegate.runs.record_writes import RecordWriter
from pausegate.runs.run import Run

# A store that stalled once must not fail a run.
_twice_if_slow = tenacity.retry(
    retry=tenacity.retry_if_exception_type(FilterTooSlow), stop=tenacity.stop_after_attempt(2), reraise=True
)


async def call_records(tx: Transaction, run: Run, call: RecordCall) -> None:
    writer = RecordWriter(tx, run.user, run)
    try:
        if call.action == "get":
            answer = inbox.new_event(EventKind.RESULT, call.id, await _read(writer, call))
        elif await inbox.replay(tx, run.id, call.id):
            return None
        else:
            # Stored under the call's own id, where a retry finds it.
            answer = Event(call.id, EventKind.RESULT, call.id, await _write(writer, call))
    except LivesElsewhere as refusal:
        if call.action == "get" and call.where.keys() == {"id"} and (record_id := only_id(call.where)):
            read = RecordRead(call.object_name, record_id, call.select, as_list=call.limit > 1)
            return await record_dispatch(tx, run.id, Dispatch(call.id, call.node_id, call.id, read))
        answer = inbox.failure(call.id, refusal.message, FailureKind.GUARD)
    except FilterTooSlow as refusal:
        # No handler may take this for "there is no such record".
        answer = inbox.failure(call.id, refusal.message, FailureKind.GUARD)
    except GuardFailure as failure:
        answer = inbox.failure(call.id, str(failure), failure.kind)
    except PausegateError as refusal:
        answer = inbox.failure(call.id, refusal.message, output={"code": refusal.reason})
    return await inbox.post(tx, run.id, answer)


@_twice_if_slow
async def _read(writer: RecordWriter, call: RecordCall) -> JsonObject:
    query = Query(call.where, call.select, limit=call.limit)
    found = await writer.tx.context.records.find(writer.tx.sql, writer.actor, call.object_name, query)
    if writer.run and writer.run.has_children:
        await require_as_approved(writer.tx, writer.run, call.object_name, found)
    return {"result": found if call.limit > 1 else next(iter(found), None), "count": len(found)}


@_twice_if_slow
async def _write(writer: RecordWriter, call: RecordCall) -> JsonObject:
    if call.action == "create":
        changes = await writer.create(call.object_name, call.fields)
    elif call.action == "update":
        changes = await writer.update(call.object_name, call.where, call.fields)
    else:
        changes = await delete_records(writer, call.object_name, call.where)
    if not (changes or call.multi):
        raise RecordNotFound(f"'{call.object_name}' has no record {only_id(call.where)!r:.300} that matches")
    answer = {
        "result": len(changes) if call.multi else call.action == "delete" or changes[0].record,
        "count": len(changes),
    }
    own = (
        writer.run.stored_record
        if writer.run and writer.run.may_need_approval and call.action == "update"
        else None
    )
    return answer | (
        {"written": call.fields}
        if any((each.object_name, each.record["id"]) == own for each in changes)
        else {}
    )
