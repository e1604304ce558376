"""Reading runs. All of it comes from SQL, so it works with no worker and no Temporal."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from pydantic import Field
from sqlalchemy import ColumnElement, select, tuple_
from sqlalchemy.ext.asyncio import AsyncConnection

from pausegate.approvals.seats import SeatStatus
from pausegate.directory.callers import Action, Caller
from pausegate.dispatch.reading import dispatches_of
from pausegate.flows import catalog
from pausegate.interpreter.hiding import shown_variables
from pausegate.interpreter.messages import PauseKind
from pausegate.interpreter.values import JsonObject, decode, timestamp
from pausegate.runs.context import Context, now
from pausegate.runs.inbox import RowStatus
from pausegate.runs.pauses import IS_AWAITED, find_pause, find_pauses, open_under
from pausegate.runs.rest import Waiting, waiting
from pausegate.runs.run import Run, find_run, of_flow
from pausegate.runs.views import (
    STEPS_SHOWN,
    HeldSignal,
    PausePage,
    RunPage,
    RunView,
    TemporalView,
)
from pausegate.store.tables import (
    approval_requests,
    approval_seats,
    inbox,
    pauses,
    run_state,
    run_steps,
    runs,
)
from pausegate.views import Instant, View, unknown_cursor

SIGNALS_SHOWN = 200


class PauseFilter(View):
    business_key: str | None = None
    waiting_for: PauseKind | None = Field(None, description="The kind of an open pause.")
    waiting_since: Instant | None = Field(None, description="A pause has been open this long, or longer.")
    approver: str | None = Field(None, description="A user who holds a pending seat.")

    def of_pause(self) -> Iterator[ColumnElement[bool]]:
        if self.waiting_for:
            yield pauses.c.kind == self.waiting_for
        if self.waiting_since:
            yield pauses.c.opened_at <= self.waiting_since
        if self.approver is not None:
            seat = (approval_seats.c.holder == self.approver) & (
                approval_seats.c.status == SeatStatus.PENDING
            )
            yield pauses.c.id.in_(select(approval_requests.c.pause_id).join(approval_seats).where(seat))

    def of_run(self) -> Iterator[ColumnElement[bool]]:
        if self.business_key is not None:
            yield runs.c.business_key == self.business_key


class RunFilter(PauseFilter):
    status: str | None = None
    revision: int | None = Field(None, ge=0, lt=2**31)

    def conditions(self) -> Iterator[ColumnElement[bool]]:
        if self.revision is not None:
            yield runs.c.flow_revision == self.revision
        yield from self.of_run()
        if self.status is not None:
            yield runs.c.status == self.status
        if of_pause := list(self.of_pause()):
            yield runs.c.id.in_(select(pauses.c.run_id).where(IS_AWAITED, *of_pause))


async def get_run(context: Context, caller: Caller, flow_name: str | None, run_id: str) -> RunView:
    caller.require(Action.READ_RUNS)
    async with context.database.snapshot() as sql:
        run = of_flow(await find_run(sql, run_id), flow_name, run_id)
        caller.require_use(run.flow_name)
        [view] = await _views(sql, [run])
        view.dispatches = await dispatches_of(sql, runs.c.id == run_id)
        view.temporal = TemporalView(namespace=context.temporal.namespace, workflow_id=run_id)
        view.held_signals = await _held_signals(sql, run_id)
    return view


async def list_runs(
    context: Context,
    caller: Caller,
    flow_name: str | None,
    wanted: RunFilter,
    limit: int,
    cursor: str | None,
) -> RunPage:
    """Newest first. The cursor is the id of the last run on the page before."""
    caller.require_use(flow_name, Action.READ_RUNS)
    query = select(runs).order_by(runs.c.started_at.desc(), runs.c.id.desc()).limit(limit + 1)
    query = query.where(*wanted.conditions())
    async with context.database.snapshot() as sql:
        if flow_name is not None:
            await catalog.require_known(sql, flow_name)
            query = query.where(runs.c.flow_name == flow_name)
        if cursor is not None:
            if not (last := await find_run(sql, cursor)):
                raise unknown_cursor("run")
            query = query.where(tuple_(runs.c.started_at, runs.c.id) < (last.started_at, last.id))
        found = [Run(**row) for row in (await sql.execute(query)).mappings()]
        views = await _views(sql, found[:limit])
    has_more = len(found) > limit
    return RunPage(runs=views, has_more=has_more, next_cursor=views[-1].id if has_more else None)


async def list_pauses(
    context: Context,
    caller: Caller,
    flow_name: str | None,
    wanted: PauseFilter,
    limit: int,
    cursor: str | None,
) -> PausePage:
    """The open ones, oldest first. The cursor is the id of the last on the page before."""
    caller.require_use(flow_name, Action.READ_RUNS)
    conditions = [IS_AWAITED, *wanted.of_pause(), *wanted.of_run()]
    async with context.database.snapshot() as sql:
        if flow_name is not None:
            await catalog.require_known(sql, flow_name)
            conditions.append(runs.c.flow_name == flow_name)
        if cursor is not None:
            if not (last := await find_pause(sql, cursor)):
                raise unknown_cursor("pause")
            conditions.append(tuple_(pauses.c.opened_at, pauses.c.id) > (last.opened_at, last.id))
        found = await find_pauses(sql, *conditions, limit=limit + 1)
        page = await waiting(sql, found[:limit])
    has_more = len(found) > limit
    return PausePage(pauses=page, has_more=has_more, next_cursor=page[-1].pause_id if has_more else None)


async def _views(sql: AsyncConnection, page: Sequence[Run]) -> list[RunView]:
    live = [run.id for run in page if not run.is_over]
    steps = await _recent_steps(sql, [run.id for run in page])
    variables = await _variables(sql, live)
    waits: dict[str, list[Waiting]] = {run_id: [] for run_id in live}
    childless = [run.id for run in page if not run.is_over and not run.has_children]
    for entry in await waiting(sql, await find_pauses(sql, pauses.c.run_id.in_(childless), IS_AWAITED)):
        waits[entry.run_id].append(entry)
    for parent in (run for run in page if not run.is_over and run.has_children):
        waits[parent.id] = await waiting(sql, await open_under(sql, parent))
    return [
        RunView.model_validate(
            {
                **(run.ending or {}),
                **vars(run),
                "duration_ms": run.completed_at and run.milliseconds_until(run.completed_at),
                "variables": shown_variables(variables[run.id], run.hidden_fields)
                if run.id in variables
                else None,
                "waiting_for": waits.get(run.id),
                "steps": steps[run.id][-STEPS_SHOWN:],
            }
        )
        for run in page
    ]


async def _recent_steps(sql: AsyncConnection, run_ids: list[str]) -> dict[str, list[JsonObject]]:
    recent = run_steps.c.through > runs.c.step_count - STEPS_SHOWN
    query = select(run_steps).join(runs).where(runs.c.id.in_(run_ids), recent).order_by(run_steps.c.through)
    steps: dict[str, list[JsonObject]] = defaultdict(list)
    for row in await sql.execute(query):
        steps[row.run_id] += row.steps
    return steps


async def _variables(sql: AsyncConnection, run_ids: list[str]) -> dict[str, JsonObject]:
    variables: dict[str, JsonObject] = {run_id: {} for run_id in run_ids}
    query = select(run_state).where(run_state.c.run_id.in_(run_ids), run_state.c.section == "variables")
    for row in await sql.execute(query.where(run_state.c.value.is_not(None))):
        variables[row.run_id][row.key] = decode(row.value)
    return variables


async def _held_signals(sql: AsyncConnection, run_id: str) -> list[HeldSignal] | None:
    """The latest that no wait has taken."""
    query = select(inbox).where(
        inbox.c.run_id == run_id, inbox.c.status.in_([RowStatus.HELD, RowStatus.REFUSED])
    )
    rows = (
        (await sql.execute(query.order_by(inbox.c.created_at.desc()).limit(SIGNALS_SHOWN))).mappings().all()
    )
    signals = [HeldSignal.model_validate(dict(row)) for row in reversed(rows)]
    for signal in signals:
        if signal.status == "held" and signal.expires_at <= timestamp(now()):
            signal.status = "expired"
    return signals or None
