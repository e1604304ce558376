"""A run's state in SQL: one row for each entry, so that a turn writes only what it changed.

A row also keeps the value that it had when the run's last pause ended (`earlier`, while its `epoch`
is the run's), which is all that winding the run back to that pause needs.
"""

from collections.abc import Collection

from sqlalchemy import Executable, bindparam, case, delete, func, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from pausegate.interpreter.state import LASTING, Changes, Origin, RunState
from pausegate.interpreter.steps import summarize
from pausegate.interpreter.values import JsonObject, decode, decode_as, encode
from pausegate.runs.run import Run
from pausegate.store.prepared import Insert, Prepared, adding, among
from pausegate.store.tables import run_state, run_steps

_rows = run_state.c
_OF_RUN = _rows.run_id == bindparam("run")
_entries = select(_rows.section, _rows.key, _rows.value).where(_OF_RUN, _rows.value.is_not(None))
_ORIGIN = Prepared(select(_rows.value).filter_by(run_id=bindparam("run"), section="run", key="origin"))
_ALL, _SOME = Prepared(_entries), Prepared(_entries.where(among(_rows.section, "sections")))
# An entry that came and went since the last pause has nothing to go back to.
_DROP_FLEETING = Prepared(
    delete(run_state)
    .where(_OF_RUN)
    .filter_by(section=bindparam("part"), key=bindparam("named"), earlier=None)
)
_DROP_GONE = Prepared(delete(run_state).where(_OF_RUN).filter_by(value=None))


@Prepared
def _put(insert: Insert) -> Executable:
    upsert = insert(run_state)
    earlier = case((_rows.epoch < upsert.excluded.epoch, _rows.value), else_=_rows.earlier)
    return upsert.on_conflict_do_update(
        index_elements=list(run_state.primary_key),
        set_={"value": upsert.excluded.value, "epoch": upsert.excluded.epoch, "earlier": earlier},
    )


async def load_state(sql: AsyncConnection, run_id: str, sections: Collection[str] = ()) -> RunState:
    state: RunState = {}
    for row in await (
        _SOME.rows(sql, run=run_id, sections=list(sections)) if sections else _ALL.rows(sql, run=run_id)
    ):
        state.setdefault(row["section"], {})[row["key"]] = decode(row["value"])
    return state


async def load_origin(sql: AsyncConnection, run_id: str) -> Origin:
    return decode_as(await _ORIGIN.value(sql, run=run_id), Origin)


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
    of_run = {"run_id": run.id, "epoch": run.epoch}
    await _put.run(
        sql,
        *(
            {"section": section, "key": key, "value": value, **of_run}
            for (section, key), value in values.items()
        ),
    )
    await _DROP_FLEETING.run(
        sql, *({"run": run.id, "part": section, "named": key} for section, key in dropped)
    )


async def mark_pause_ended(sql: AsyncConnection, run: Run, pause_id: str) -> None:
    """Call before saving the turn that takes the pause's event."""
    if run.epoch:
        await _DROP_GONE.run(sql, {"run": run.id})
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
        await adding(run_steps).run(sql, {"run_id": run.id, "through": run.step_count, "steps": steps})
