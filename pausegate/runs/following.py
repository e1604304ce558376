"""A run as its starter follows it: where it rests, and the forms that it shows them."""

from pausegate.directory.callers import Caller
from pausegate.errors import RunNotFound
from pausegate.interpreter.messages import PauseKind
from pausegate.interpreter.nodes.screen import Screen
from pausegate.interpreter.values import JsonObject
from pausegate.runs import pauses
from pausegate.runs.admission import has_right, visit_at
from pausegate.runs.context import Context
from pausegate.runs.pauses import IS_AWAITED, Pause
from pausegate.runs.rest import Rest, rest_of
from pausegate.runs.run import find_run
from pausegate.store import tables

SHOWN = 50


async def current_rest(context: Context, caller: Caller, run_id: str) -> Rest:
    """With its output or error only if it was their own start or resume that led there."""
    async with context.database.snapshot() as sql:
        run = await find_run(sql, run_id)
        if not (run and has_right(caller, run)):
            raise RunNotFound(f"You have started no run '{run_id}'")
        rest, last = (
            await rest_of(sql, run),
            await pauses.find_pause(sql, run.last_pause) if run.last_pause else None,
        )
    mover = (
        last.ended_by
        if last
        else run.started_by
        if run.trigger["type"] == "manual" and not run.epoch
        else None
    )
    return (
        rest
        if mover == caller.id or caller.sees_everything
        else rest.model_copy(update={"output": None, "error": None})
    )


async def own_errands(context: Context, caller: Caller) -> list[Pause]:
    """The screens of the runs that they started, and what was sent back to them."""
    theirs = (tables.pauses.c.waits_for == caller.id) & IS_AWAITED
    async with context.database.read() as sql:
        return await pauses.find_pauses(sql, theirs, limit=SHOWN)


async def hidden_fields(context: Context, caller: Caller, pause_id: str, answers: JsonObject) -> list[str]:
    """The fields of an open screen whose `visibleWhen` is false with these answers."""
    async with context.database.snapshot() as sql:
        pause = await pauses.find_pause(sql, pause_id)
        run = await find_run(sql, pause.run_id) if pause and pause.kind == PauseKind.SCREEN else None
        if not (pause and run and has_right(caller, run)):
            raise RunNotFound("There is no such form")
        visit = await visit_at(sql, run, pause.node_id)
    return visit.node.hidden_fields(visit, answers) if isinstance(visit.node, Screen) else []
