"""The resume door: read the pause, apply its node's policy, check the caller and the body, claim it.

A refusal changes nothing. A resume of a parent run goes to the pause in its child, under that pause's
own policy.
"""

from dataclasses import dataclass

from sqlalchemy import ColumnElement, or_
from sqlalchemy.ext.asyncio import AsyncConnection

from pausegate.audit.log import append
from pausegate.directory.callers import Action, Caller
from pausegate.errors import PermissionDenied, ResumeInProgress, RunNotFound
from pausegate.interpreter.draft import plain
from pausegate.interpreter.graph import NODE_TYPES, Authority, Node
from pausegate.interpreter.messages import EventKind, PauseKind
from pausegate.interpreter.resume import Resume
from pausegate.interpreter.values import JsonObject, encode, parse
from pausegate.runs import inbox, lineage, pauses
from pausegate.runs.admission import check_body, only_one, require_live, require_right
from pausegate.runs.answers import Ticket, next_rest, once, request_key
from pausegate.runs.context import Context
from pausegate.runs.inbox import Waiter
from pausegate.runs.pauses import Pause, PauseStatus
from pausegate.runs.rest import Rest, ScreenView, screen_of
from pausegate.runs.run import Run, find_run, of_flow
from pausegate.store import tables


@dataclass(frozen=True)
class Which:
    """Names a pause. With nothing named, it is the run's only one."""

    pause_id: str | None = None
    node_id: str | None = None
    signal: str | None = None

    def conditions(self, run: Run) -> list[ColumnElement[bool]]:
        columns = tables.pauses.c
        named = [
            column == value
            for column, value in [(columns.id, self.pause_id), (columns.signal, self.signal)]
            if value
        ]
        if self.node_id:
            # The node that pauses, or the subflow or map above it.
            prefixes = [lineage.under_node(run.lineage, self.node_id, is_map) for is_map in (False, True)]
            below = (tables.runs.c.lineage.startswith(prefix, autoescape=True) for prefix in prefixes)
            named.append(or_(columns.node_id == self.node_id, *below))
        return named


async def resume_run(
    context: Context,
    caller: Caller,
    flow_name: str,
    run_id: str,
    which: Which,
    resume: Resume,
    idempotency_key: str | None = None,
) -> Rest:
    caller.require(Action.RESUME)
    key = request_key(idempotency_key, ["resume", caller.id, flow_name, run_id], [vars(which), plain(resume)])

    async def attempt() -> Ticket:
        # The pause is chosen before queueing for the lock, so a loser cannot end the next one instead.
        async with context.database.snapshot() as sql:
            pause = await _choose(sql, caller, of_flow(await find_run(sql, run_id), flow_name, run_id), which)
        async with context.transaction() as tx:
            run, paused = await tx.runs.get(run_id), await tx.runs.get(pause.run_id)
            _require_open(run, await pauses.find_pause(tx.sql, pause.id) or pause)
            await check_body(tx, paused, pause.node_id, resume)
            if pause.kind == PauseKind.TIMER or caller.id != run.started_by:
                await append(
                    tx.sql, run.root_id, "resume_run", caller.id, run_id=paused.id, node_id=pause.node_id
                )
            event = inbox.new_event(EventKind.RESUME, pause.id, plain(resume))
            await pauses.claim(tx, paused, event, caller.id, Waiter(run_id, key))
        return Ticket.after(tx, run, event.id)

    ticket = await once(context, key, attempt)
    assert ticket is not None
    return await next_rest(context, ticket)


async def end_custom_pause(context: Context, pause_id: str, outputs: JsonObject, by: str) -> None:
    """For the team's own code. No built-in node's pause can be ended here."""
    async with context.transaction() as tx:
        if not (pause := await pauses.find_pause(tx.sql, pause_id)):
            raise RunNotFound(f"The pause '{pause_id}' never existed")
        if pause.kind != PauseKind.CUSTOM:
            raise PermissionDenied(
                f"The pause at {pause.node_type} '{pause.node_id}' is not of one of your node types"
            )
        run = await tx.runs.get(pause.run_id)
        _require_open(run, await pauses.find_pause(tx.sql, pause_id) or pause)
        await append(tx.sql, run.root_id, "end_pause", f"service:{by}", run_id=run.id, node_id=pause.node_id)
        await pauses.claim(tx, run, inbox.new_event(EventKind.DECISION, pause.id, parse(encode(outputs))), by)


async def open_screen(
    context: Context, caller: Caller, flow_name: str, run_id: str, which: Which
) -> ScreenView:
    async with context.database.snapshot() as sql:
        run = of_flow(await find_run(sql, run_id), flow_name, run_id)
        require_right(caller, run)
        screens = tables.pauses.c.kind == PauseKind.SCREEN
        for pause in await pauses.open_under(sql, run, screens, *which.conditions(run)):
            if which.pause_id or pauses.shows_screen(run, pause):
                return screen_of(pause)
    raise RunNotFound(f"Run '{run_id}' shows no screen")


async def _choose(sql: AsyncConnection, caller: Caller, run: Run, which: Which) -> Pause:
    require_live(run)
    statuses = list(PauseStatus) if which.pause_id else pauses.LIVE
    named = await pauses.pauses_under(sql, run, statuses, *which.conditions(run))
    if not named:
        absent = "never existed" if which.pause_id else f"is not open: the run is {run.status}"
        raise RunNotFound(f"Such a pause of run '{run.id}' {absent}")
    if all(NODE_TYPES.get(pause.node_type, Node).resumed_by is not Authority.CALLER for pause in named):
        place = f"{named[0].node_type} '{named[0].node_id}'"
        raise PermissionDenied(f"Only the service that owns it can end the pause at {place}")
    require_right(caller, run)
    pause = await only_one(sql, named)
    if pause.kind == PauseKind.TIMER and not caller.is_granted(run.flow_name):
        raise PermissionDenied("Only an admin, or a key granted this flow, may cut a timer short")
    _require_open(run, pause)
    return pause


def _require_open(run: Run, pause: Pause) -> None:
    require_live(run)
    if pause.status == PauseStatus.CLAIMED:
        raise ResumeInProgress(f"Another resume holds the pause at '{pause.node_id}'")
    if pause.status != PauseStatus.OPEN:
        ended = "was cancelled" if pause.status == PauseStatus.CLOSED else "has finished"
        raise RunNotFound(f"The pause at '{pause.node_id}' {ended}")
