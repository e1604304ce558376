"""Prunes old finished runs to their evidence: the run's row, its start, requests and calls' hashes."""

from datetime import datetime, timedelta

from sqlalchemy import delete, exists, select, update

from pausegate.dispatch.ledger import UNSETTLED
from pausegate.dispatch.reading import request_hash, sent_request
from pausegate.interpreter.values import JsonObject
from pausegate.operations.attention import failed_after_decision
from pausegate.runs.context import Context, Transaction, now
from pausegate.runs.rest import rest_of
from pausegate.runs.run import Run
from pausegate.runs.start import start_event_id
from pausegate.store import tables
from pausegate.store.chores import poll
from pausegate.store.tables import dispatches, inbox, notifications, outbox, runs, user_inbox

BATCH = 100
IDLE_SECONDS = 600

_WORKING_ROWS = (tables.run_state, tables.run_steps, tables.pauses, tables.blobs, tables.findings)
_EMPTIED: JsonObject = {"body": None, "headers": {}, "arguments": [], "inputs": {}}


async def keep_pruning(context: Context) -> None:
    """Runs until cancelled, if a retention is set."""
    if days := context.settings.retention_days:
        await poll(lambda: _prune_some(context, now() - timedelta(days)), BATCH, IDLE_SECONDS)


async def _prune_some(context: Context, before: datetime) -> int:
    member = runs.alias()
    in_question = dispatches.c.status.in_(UNSETTLED) | dispatches.c.possible_duplicate
    due = select(runs.c.id).where(
        runs.c.completed_at < before,
        runs.c.pruned_at.is_(None),
        runs.c.parent_id.is_(None),
        ~failed_after_decision(),
        ~exists().where(member.c.root_id == runs.c.id, member.c.completed_at.is_(None)),
        ~exists().where(member.c.root_id == runs.c.id, dispatches.c.run_id == member.c.id, in_question),
    )
    async with context.database.read() as sql:
        roots = (await sql.scalars(due.order_by(runs.c.completed_at).limit(BATCH))).all()
    for root_id in roots:
        async with context.transaction() as tx:
            await tx.runs.get(root_id)
            if await tx.sql.scalar(due.where(runs.c.id == root_id)):  # it may have been retried since
                for run in await tx.runs.load(select(runs).filter_by(root_id=root_id)):
                    await _prune(tx, run)
                await tx.sql.execute(delete(tables.own_writes).filter_by(root_id=root_id))
    return max(len(roots), await _prune_notices(context, before))


async def _prune(tx: Transaction, run: Run) -> None:
    ending = run.ending or {}
    run.pruned_at, run.last_pause = now(), None
    run.ending = {key: ending[key] for key in ending if key not in ("output", "written")}
    for table in _WORKING_ROWS:
        await tx.sql.execute(delete(table).filter_by(run_id=run.id))
    # The start stays, with its Idempotency-Key, so that a repeat still starts nothing.
    await tx.sql.execute(delete(inbox).where(inbox.c.run_id == run.id, inbox.c.id != start_event_id(run.id)))
    await tx.sql.execute(
        update(inbox).filter_by(run_id=run.id).values(answer=(await rest_of(tx.sql, run)).as_json())
    )
    for row in (await tx.sql.execute(select(dispatches).filter_by(run_id=run.id))).all():
        sent = sent_request(row)
        emptied = sent | {key: _EMPTIED[key] for key in _EMPTIED if key in sent}
        kept = {
            "request_hash": request_hash(row),
            "request": emptied,
            "plan": None,
            "unapproved": None,
            "replacement": None,
        }
        await tx.sql.execute(update(dispatches).filter_by(id=row.id), kept)


async def _prune_notices(context: Context, before: datetime) -> int:
    old = (
        select(notifications.c.id)
        .where(notifications.c.created_at < before)
        .order_by(notifications.c.created_at)
    )
    unsent = exists().where(outbox.c.notification_id == notifications.c.id)
    async with context.database.transaction() as sql:
        ids = (await sql.scalars(old.where(~unsent).limit(BATCH))).all()
        await sql.execute(delete(user_inbox).where(user_inbox.c.notification_id.in_(ids)))
        await sql.execute(delete(notifications).where(notifications.c.id.in_(ids)))
    return len(ids)
