"""A run's state in SQL: one row for each entry, so that a turn writes only what it changed.

A row also keeps the value that it had when the run's last pause ended (`earlier`, while its `epoch`
is the run's), which is all that winding the run back to that pause needs.
"""

from collections.abc import Collection

from sqlalchemy import bindparam, case, delete, func, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from pausegate.interpreter.state import LASTING, Changes, RunState
from pausegate.interpreter.steps import summarize
from pausegate.interpreter.values import JsonObject, decode, encode
from pausegate.runs.run import Run
from pausegate.store.database import insert
from pausegate.store.tables import run_state, run_steps

_rows = run_state.c


async def load_state(sql: AsyncConnection, run_id: str, sections: Collection[str] = ()) -> RunState:
    query = select(_rows.section, _rows.key, _rows.value).where(
        _rows.run_id == run_id, _rows.value.is_not(None)
    )
    state: RunState = {}
    for row in await sql.execute(query.where(_rows.section.in_(sections)) if sections else query):
        state.setdefault(row.section, {})[row.key] = decode(row.value)
    return state


async def outgrows(sql: AsyncConnection, run: Run, changes: Changes, at_most: int, limit: int) -> bool:
    """Whether changes of `at_most` bytes would take the state past the limit.

    Each turn only adds what it wrote to `state_bytes`. The state is measured once that reaches the limit.
    """
    if run.state_bytes + at_most <= limit:
        return False
    rows = await sql.execute(
        select(_rows.section, _rows.key, func.length(_rows.value)).filter_by(run_id=run.id)
    )
    sizes = {(section, key): size or 0 for section, key, size in rows}
    run.state_bytes = sum(sizes.values())
    sizes |= {(section, key): 0 for section, keys in changes.drop.items() for key in keys}
    sizes |= {
        (section, key): len(encode(value))
        for section, entries in changes.put.items()
        for key, value in entries.items()
    }
    return sum(sizes.values()) > limit


async def save_changes(sql: AsyncConnection, run: Run, changes: Changes) -> None:
    dropped = [(section, key) for section, keys in changes.drop.items() for key in keys]
    values: dict[tuple[str, str], str | None] = dict.fromkeys(dropped)
    for section, entries in changes.put.items():
        values |= {(section, key): encode(value).decode() for key, value in entries.items()}

    run.state_bytes += sum(len(value or "") for value in values.values())
    upsert = insert(sql, run_state)
    earlier = case((_rows.epoch < upsert.excluded.epoch, _rows.value), else_=_rows.earlier)
    await sql.execute(
        upsert.on_conflict_do_update(
            index_elements=list(run_state.primary_key),
            set_={"value": upsert.excluded.value, "epoch": upsert.excluded.epoch, "earlier": earlier},
        ),
        [
            {"run_id": run.id, "section": section, "key": key, "value": value, "epoch": run.epoch}
            for (section, key), value in values.items()
        ],
    )
    if dropped:
        # An entry that came and went since the last pause has nothing to go back to.
        fleeting = delete(run_state).filter_by(
            run_id=run.id, section=bindparam("in"), key=bindparam("named"), earlier=None
        )
        await sql.execute(fleeting, [{"in": section, "named": key} for section, key in dropped])


async def mark_pause_ended(sql: AsyncConnection, run: Run, pause_id: str) -> None:
    """Call before saving the turn that takes the pause's event."""
    if run.epoch:
        await sql.execute(delete(run_state).filter_by(run_id=run.id, value=None))
    run.last_pause = pause_id
    run.epoch += 1


async def wind_back(sql: AsyncConnection, run: Run) -> None:
    await sql.execute(
        update(run_state)
        .filter_by(run_id=run.id, epoch=run.epoch)
        .where(_rows.section != LASTING)
        .values(value=_rows.earlier)
    )
    run.head = None  # whatever a workflow holds is now out of step


async def save_steps(sql: AsyncConnection, run: Run, steps: list[JsonObject]) -> None:
    if steps:
        run.step_count += len(steps)
        run.summary = summarize(run.summary, steps)
        await sql.execute(run_steps.insert(), {"run_id": run.id, "through": run.step_count, "steps": steps})
