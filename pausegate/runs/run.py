"""A run's row and its stored state."""

import secrets
import time
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum

from sqlalchemy import bindparam, delete, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from pausegate.errors import RunNotFound
from pausegate.flows.catalog import definition_of
from pausegate.interpreter.flow import Flow, load_flow
from pausegate.interpreter.state import Changes, RunState
from pausegate.interpreter.values import JsonObject, decode, encode
from pausegate.store.database import upsert
from pausegate.store.tables import run_state, runs


class RunStatus(StrEnum):
    PENDING = "pending"
    RUNNING = "running"
    PAUSED = "paused"
    COMPLETED = "completed"
    FAILED = "failed"
    REFUSED = "refused"
    CANCELLED = "cancelled"


@dataclass
class Run:
    id: str
    flow_name: str
    flow_revision: int
    flow_version: int
    trigger: JsonObject
    started_by: str | None
    started_at: datetime
    summary: JsonObject
    status: str = RunStatus.PENDING
    head: str | None = None
    busy: bool = False
    step_count: int = 0
    # Set once the outcome is decided. The run is over when its writes in flight have settled too.
    ending: JsonObject | None = None
    completed_at: datetime | None = None

    @property
    def is_over(self) -> bool:
        return self.completed_at is not None

    def milliseconds_until(self, moment: datetime) -> int:
        return max(0, (moment - self.started_at) // timedelta(milliseconds=1))


def new_id(prefix: str) -> str:
    """Unguessable, and led by the time so that new rows land together in an index."""
    return f"{prefix}_{time.time_ns() // 1_000_000:011x}{secrets.token_hex(10)}"


async def find_run(sql: AsyncConnection, run_id: str, *, lock: bool = False) -> Run | None:
    query = select(runs).where(runs.c.id == run_id)
    row = (await sql.execute(query.with_for_update() if lock else query)).mappings().first()
    return None if row is None else Run(**row)


async def require_run(sql: AsyncConnection, flow_name: str | None, run_id: str, *, lock: bool = False) -> Run:
    run = await find_run(sql, run_id, lock=lock)
    if run is None or flow_name not in (None, run.flow_name):
        raise RunNotFound(f"Run '{run_id}' of flow '{flow_name}' never existed")
    return run


async def lock_run(sql: AsyncConnection, run_id: str) -> Run:
    """Every change to a run, its pauses, requests and dispatches happens under this lock."""
    return await require_run(sql, None, run_id, lock=True)


async def save_run(sql: AsyncConnection, run: Run) -> None:
    changing = ("status", "head", "busy", "step_count", "summary", "ending", "completed_at")
    await sql.execute(
        update(runs).where(runs.c.id == run.id), {name: getattr(run, name) for name in changing}
    )


async def flow_of(sql: AsyncConnection, run: Run) -> Flow:
    """The revision that the run started on, whatever was published since."""
    return load_flow(await definition_of(sql, run.flow_name, run.flow_revision))


async def load_state(sql: AsyncConnection, run_id: str) -> RunState:
    state: RunState = {}
    for row in await sql.execute(select(run_state).where(run_state.c.run_id == run_id)):
        state.setdefault(row.section, {})[row.key] = decode(row.value)
    return state


async def save_changes(sql: AsyncConnection, run_id: str, changes: Changes) -> None:
    if dropped := [{"in": section, "named": key} for section, keys in changes.drop.items() for key in keys]:
        entry = delete(run_state).filter_by(run_id=run_id, section=bindparam("in"), key=bindparam("named"))
        await sql.execute(entry, dropped)
    await sql.execute(
        upsert(sql, run_state),
        [
            {"run_id": run_id, "section": section, "key": key, "value": encode(value).decode()}
            for section, entries in changes.put.items()
            for key, value in entries.items()
        ],
    )
