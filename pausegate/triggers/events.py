"""A team's system reports that one of its records has changed, and record triggers fire, once."""

from dataclasses import dataclass
from typing import Literal

from sqlalchemy import select, update

from pausegate.approvals.deleting import close_requests_on
from pausegate.directory.callers import Caller
from pausegate.dispatch.outside_records import kept_of, read_outside
from pausegate.errors import IdempotencyKeyReused, RecordNotFound, ValidationFailed
from pausegate.interpreter.values import JsonObject, fingerprint
from pausegate.records.contract import Actor, Change
from pausegate.runs.context import Context, now
from pausegate.runs.record_writes import RecordWriter
from pausegate.runs.start import require_submitter
from pausegate.store.database import insert
from pausegate.store.tables import record_copies, record_events


@dataclass(frozen=True)
class Report:
    event_id: str
    operation: Literal["create", "update", "delete"]
    record_id: str
    record: JsonObject | None = None
    previous: JsonObject | None = None
    submitted_by: str | None = None


async def report_change(context: Context, caller: Caller, object_name: str, report: Report) -> bool:
    """False if the event came before. What the report leaves out is read from the source."""
    event = {"object": object_name, "id": report.event_id}
    said = fingerprint(vars(report))
    async with context.database.read() as sql:
        shape = await context.records.shape(sql, Actor(caller.id), object_name, "write")
        if shape.source is None:
            raise ValidationFailed(
                f"'{object_name}' has no source: its writes go through /data, which fires its triggers"
            )
        await require_submitter(context, sql, caller, report.submitted_by)
        if earlier := await sql.scalar(select(record_events.c.fingerprint).filter_by(**event)):
            if earlier != said:
                raise IdempotencyKeyReused("This eventId was first sent with another body")
            return False
    live = await read_outside(context, object_name, report.record_id)
    if report.operation == "delete" and live is not None:
        raise ValidationFailed("The record still exists; report a change after it has committed")
    after, before = (
        None if given is None else kept_of(given, shape.fields, report.record_id)
        for given in (report.record, report.previous)
    )
    if report.operation != "delete" and (after := after or live) is None:
        raise RecordNotFound("Its source has no such record; report a change after it has committed")

    this = {"object": object_name, "id": report.record_id}
    async with context.transaction() as tx:
        first_time = insert(tx.sql, record_events).on_conflict_do_nothing()
        if not (
            await tx.sql.execute(first_time, event | {"fingerprint": said, "created_at": now()})
        ).rowcount:
            return False
        if live is None:
            await close_requests_on(tx, object_name, [report.record_id], caller.id)
        reported = await tx.sql.scalar(select(record_copies.c.reported).filter_by(**this).with_for_update())
        await tx.sql.execute(update(record_copies).filter_by(**this).values(reported=after))
        previous = None if report.operation == "create" else before or reported
        if report.operation == "update" and previous is None:
            raise ValidationFailed(
                "No earlier event tells what this record was: send 'previous' and 'record'"
            )
        record = after or (previous or {}) | {"id": report.record_id}
        await RecordWriter(tx, caller.as_user(), submitted_by=report.submitted_by).fire(
            [Change(object_name, report.operation, record, previous)]
        )
    return True
