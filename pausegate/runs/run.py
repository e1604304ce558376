"""A run's row, and the lock under which it changes."""

import secrets
import time
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from enum import StrEnum

from sqlalchemy import ColumnElement, Select, bindparam, select
from sqlalchemy.ext.asyncio import AsyncConnection

from pausegate.errors import RunNotFound
from pausegate.flows.catalog import definition_of
from pausegate.interpreter.flow import Flow, load_flow
from pausegate.interpreter.values import JsonObject
from pausegate.runs import lineage
from pausegate.store.prepared import Prepared, adding_new, changing
from pausegate.store.tables import runs

_own = runs.alias()
_RUN = Prepared(select(runs).filter_by(id=bindparam("run")))
_LOCK_ROOT = Prepared(
    select(runs)
    .filter_by(id=select(_own.c.root_id).filter_by(id=bindparam("run")).scalar_subquery())
    .with_for_update()
)


class RunStatus(StrEnum):
    PENDING = "pending"
    RUNNING = "running"
    PAUSED = "paused"
    COMPLETED = "completed"
    FAILED = "failed"
    REFUSED = "refused"
    CANCELLED = "cancelled"


MOVING = (RunStatus.PENDING, RunStatus.RUNNING)
LIVE = (*MOVING, RunStatus.PAUSED)


@dataclass
class Run:
    id: str
    flow_name: str
    flow_revision: int
    flow_version: int
    trigger: JsonObject
    user: JsonObject | None
    is_system: bool
    # In this flow or around it.
    may_need_approval: bool
    hidden_fields: list[str]
    started_at: datetime
    summary: JsonObject
    root_id: str
    # The ids from the root run down to this one: see `lineage.py`.
    lineage: str
    parent_id: str | None = None
    business_key: str | None = None
    # The record changes that led here, each as [flow, object, record id, the writer's root run].
    causes: list[list[str]] = field(default_factory=list)
    status: str = RunStatus.PENDING
    head: str | None = None
    busy: bool = False
    has_children: bool = False
    step_count: int = 0
    # The pause that ended last, and how many have. The state can be wound back to that moment.
    last_pause: str | None = None
    epoch: int = 0
    # Set once the outcome is decided. The run is over when its writes in flight have settled too.
    ending: JsonObject | None = None
    completed_at: datetime | None = None
    turns: int = 0
    # At least the size of its state: see `stored_state.outgrows`.
    state_bytes: int = 0
    trace: str | None = None
    # On a root: since when the database may have lost steps of its family. See `forgetting.py`.
    forgot_from: datetime | None = None
    times_forgotten: int = 0
    pruned_at: datetime | None = None

    @property
    def started_by(self) -> str | None:
        return self.user["id"] if self.user else None

    @property
    def submitted_by(self) -> str | None:
        """The user for whom a service started it."""
        return self.trigger.get("submittedBy")

    @property
    def stored_record(self) -> tuple[str, str] | None:
        """The object and the id of the record that it is about."""
        return (self.trigger["object"], self.trigger["recordId"]) if "object" in self.trigger else None

    @property
    def outside_record(self) -> tuple[str, str] | None:
        """`stored_record`, if it lives in another system."""
        return self.stored_record if self.trigger.get("livesElsewhere") else None

    @property
    def is_over(self) -> bool:
        return self.completed_at is not None

    @property
    def is_restorable(self) -> bool:
        """A child's parent has already acted on its failure."""
        return self.status == RunStatus.FAILED and self.last_pause is not None and self.parent_id is None

    def milliseconds_until(self, moment: datetime) -> int:
        return max(0, (moment - self.started_at) // timedelta(milliseconds=1))


class LockedRuns:
    """The runs that one transaction changes: one object for each, written back before the commit.

    A run and all its children share the lock on their root's row. Every change to any of them, and to
    their pauses, requests and dispatches, happens under it.
    """

    def __init__(self, sql: AsyncConnection) -> None:
        self._sql = sql
        self._runs: dict[str, Run] = {}
        self._stored: dict[str, JsonObject] = {}

    async def find(self, run_id: str) -> Run | None:
        for query in (_LOCK_ROOT, _RUN):
            if run_id not in self._runs and (row := await query.first(self._sql, run=run_id)):
                self._track(Run(**row))
        return self._runs.get(run_id)

    async def get(self, run_id: str) -> Run:
        run = await self.find(run_id)
        assert run is not None, "rows of runs are never removed"
        return run

    async def line_of(self, run: Run) -> list[Run]:
        """From its root down to itself."""
        return [await self.get(run_id) for run_id in lineage.run_ids(run.lineage)]

    async def load(self, query: Select[*tuple[object, ...]]) -> list[Run]:
        """Runs of a family whose lock this transaction holds."""
        return [self._track(Run(**row)) for row in (await self._sql.execute(query)).mappings()]

    async def add(self, run: Run) -> bool:
        """False if its id, or its business key among the flow's live runs, is taken."""
        if is_added := bool(await adding_new(runs).rows(self._sql, **vars(run))):
            self._track(run)
        return is_added

    async def flush(self) -> None:
        for run_id, run in self._runs.items():
            stored = self._stored[run_id]
            if changed := {name: value for name, value in vars(run).items() if value != stored[name]}:
                await changing(runs).run(self._sql, {"row": run_id, **changed})
                stored.update(changed)

    def _track(self, run: Run) -> Run:
        self._stored.setdefault(run.id, dict(vars(run)))
        return self._runs.setdefault(run.id, run)


def new_id(prefix: str) -> str:
    """Unguessable, and led by the time so that new rows land together in an index."""
    return f"{prefix}_{time.time_ns() // 1_000_000:011x}{secrets.token_hex(10)}"


async def find_run(sql: AsyncConnection, run_id: str) -> Run | None:
    row = await _RUN.first(sql, run=run_id)
    return None if row is None else Run(**row)


def family_below(run: Run) -> ColumnElement[bool]:
    """The run, and its children at any depth."""
    return (runs.c.root_id == run.root_id) & runs.c.lineage.startswith(run.lineage, autoescape=True)


def of_flow(run: Run | None, flow_name: str | None, run_id: str) -> Run:
    """A run is reached under its own flow's name, and no other."""
    if run is None or flow_name not in (None, run.flow_name):
        raise RunNotFound(
            f"Run '{run_id}'" + (f" of flow '{flow_name}'" if flow_name else "") + " never existed"
        )
    return run


async def flow_of(sql: AsyncConnection, run: Run) -> Flow:
    """The revision that the run started on, whatever was published since."""
    return load_flow(await definition_of(sql, run.flow_name, run.flow_revision))
