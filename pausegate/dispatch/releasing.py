"""Lets held dispatches go on when their time has come. Any number of workers may do so."""

from sqlalchemy import select, update

from pausegate.dispatch.ledger import UNDER_WAY, DispatchStatus, columns, find_dispatch
from pausegate.dispatch.outcomes import Entry
from pausegate.runs.context import Context, now
from pausegate.store.chores import poll
from pausegate.store.tables import dispatches

BATCH = 100
IDLE_SECONDS = 0.5


async def release_held(context: Context) -> None:
    """Runs until cancelled."""
    await poll(lambda: _release_due(context), BATCH, IDLE_SECONDS)


async def _release_due(context: Context) -> int:
    query = select(columns.id, columns.run_id).where(
        columns.release_at <= now(), columns.status == DispatchStatus.HELD
    )
    async with context.database.read() as sql:
        due = (await sql.execute(query.order_by(columns.release_at, columns.created_at).limit(BATCH))).all()
    for dispatch_id, run_id in due:
        async with context.transaction() as tx:
            run, row = await tx.runs.get(run_id), await find_dispatch(tx, run_id, dispatch_id)
            if row and row.status == DispatchStatus.HELD:
                await Entry(tx, run, row, is_in_activity=False).release()
    return len(due)


async def release_callee(context: Context, dispatch_id: str) -> bool:
    """Have its end noticed now. False while an activity has the dispatch, and may be about to hold it."""
    async with context.database.transaction() as sql:
        held = update(dispatches).filter_by(
            id=dispatch_id, status=DispatchStatus.HELD, in_doubt=True, connection=None
        )
        if (await sql.execute(held.values(release_at=now()))).rowcount:
            return True
        return await sql.scalar(select(columns.status).filter_by(id=dispatch_id)) not in UNDER_WAY
