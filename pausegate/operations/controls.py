"""What an operator or an author may switch and settle, for the API and the console alike."""

from sqlalchemy import true

from pausegate.directory.callers import Action, Caller
from pausegate.dispatch import brakes, reading, resolving
from pausegate.dispatch.brakes import Brake
from pausegate.dispatch.reading import DispatchView
from pausegate.flows import catalog, revisions
from pausegate.flows.catalog import FlowStatus, Published
from pausegate.flows.revisions import Revision
from pausegate.interpreter.values import Json
from pausegate.runs.context import Context

OVERSEEING = (Action.PUBLISH, Action.REPAIR, Action.AUDIT)


async def list_flows(context: Context, caller: Caller) -> list[FlowStatus]:
    async with context.database.read() as sql:
        return [flow for flow in await catalog.statuses(sql) if caller.may_use(flow.name)]


async def list_published(context: Context, caller: Caller) -> list[Published]:
    async with context.database.read() as sql:
        return [each for each in await catalog.find_current(sql, true()) if caller.may_use(each.flow.name)]


async def find_flow(context: Context, caller: Caller, name: str, revision: int | None = None) -> Published:
    """With its secrets, so show only its outline. An earlier or deleted one counts as switched off."""
    caller.require_use(name)
    async with context.database.read() as sql:
        if revision is None:
            return await catalog.current(sql, name)
        caller.require(*OVERSEEING)
        current = [each for each in await catalog.named(sql, [name]) if each.revision == revision]
        return (
            current[0]
            if current
            else Published(await revisions.flow_at(sql, name, revision), revision, False, None)
        )


async def read_flow(context: Context, caller: Caller, name: str, revision: int | None = None) -> Json:
    """URLs, header values, secrets and the defaults of variables that are not inputs are for authors only."""
    definition = (await find_flow(context, caller, name, revision)).flow.as_json()
    return definition if caller.may(Action.PUBLISH) else catalog.without_secrets(definition)


async def list_revisions(context: Context, caller: Caller, name: str) -> list[Revision]:
    caller.require(*OVERSEEING)
    async with context.database.snapshot() as sql:
        return await revisions.revisions_of(sql, name)


async def toggle_flow(context: Context, caller: Caller, name: str, enabled: bool) -> None:
    caller.require(Action.PUBLISH, Action.REPAIR)
    async with context.database.transaction() as sql:
        await catalog.toggle(sql, name, enabled, caller.id)


async def list_brakes(context: Context, caller: Caller) -> list[Brake]:
    caller.require(*OVERSEEING)
    async with context.database.read() as sql:
        return await brakes.list_brakes(sql)


async def set_brake(context: Context, caller: Caller, target: str, reason: str) -> Brake:
    caller.require(Action.REPAIR)
    async with context.database.transaction() as sql:
        return await brakes.set_brake(sql, target, reason, by=caller.id)


async def lift_brake(context: Context, caller: Caller, target: str) -> None:
    caller.require(Action.REPAIR)
    async with context.database.transaction() as sql:
        await brakes.lift_brake(sql, target, by=caller.id)


async def read_dispatch(context: Context, caller: Caller, dispatch_id: str) -> DispatchView:
    caller.require(Action.REPAIR, Action.AUDIT)
    async with context.database.read() as sql:
        return await reading.get_dispatch(sql, dispatch_id)


async def resolve_dispatch(
    context: Context,
    caller: Caller,
    dispatch_id: str,
    outcome: resolving.Resolution,
    reason: str,
    downstream_id: str | None,
    attempts: int | None,
) -> DispatchView:
    caller.require(Action.REPAIR)
    return await resolving.resolve(
        context, dispatch_id, outcome, reason, downstream_id, by=caller.id, attempts=attempts
    )
