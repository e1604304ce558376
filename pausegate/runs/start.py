"""Starting runs."""

from msgspec.structs import replace

from pausegate.directory.tokens import Caller
from pausegate.errors import FlowDisabled
from pausegate.flows import catalog
from pausegate.flows.catalog import Published
from pausegate.interpreter.beginning import Trigger, should_start
from pausegate.interpreter.draft import plain
from pausegate.interpreter.expressions import ExpressionError
from pausegate.interpreter.messages import EventKind
from pausegate.interpreter.steps import empty_summary
from pausegate.interpreter.values import JsonObject
from pausegate.runs import inbox
from pausegate.runs.answers import Ticket, next_rest, once, request_key
from pausegate.runs.context import Context, Transaction, now
from pausegate.runs.inbox import RequestKey, Road
from pausegate.runs.rest import Rest
from pausegate.runs.run import Run, new_id
from pausegate.store.tables import runs


async def trigger_flow(
    context: Context, caller: Caller, flow_name: str, params: JsonObject, idempotency_key: str | None = None
) -> Rest | None:
    """Start a run and wait for its first rest. None means that the start condition was false."""
    caller.require_use(flow_name)
    key = request_key(idempotency_key, ["trigger", caller.id, flow_name], params)

    async def attempt() -> Ticket | None:
        async with context.transaction() as tx:
            published = await catalog.current(tx.sql, flow_name)
            _require_runnable(published)
            declared = {name: params[name] for name in published.flow.input_names if name in params}
            trigger = Trigger(new_id("run"), declared, caller.as_user())
            event_id = await _create_run(tx, published, trigger, caller.id, key)
        return None if event_id is None else Ticket(trigger.run_id, event_id, tx.deliveries[event_id])

    ticket = await once(context, key, attempt)
    return None if ticket is None else await next_rest(context, ticket)


def _require_runnable(published: Published) -> None:
    flow = published.flow
    if not published.enabled:
        raise FlowDisabled(f"Flow '{flow.name}' is switched off")
    if flow.status in ("obsolete", "invalid"):
        raise FlowDisabled(f"Flow '{flow.name}' has the status '{flow.status}'")


async def _create_run(
    tx: Transaction, published: Published, trigger: Trigger, user_id: str, key: RequestKey | None
) -> str | None:
    flow = published.flow
    try:
        if not should_start(flow, trigger, now()):
            return None
    except ExpressionError as error:
        trigger = replace(trigger, error=f"start condition: {error}")
    run = Run(
        id=trigger.run_id,
        flow_name=flow.name,
        flow_revision=published.revision,
        flow_version=flow.version,
        trigger={"type": "manual", "userId": user_id},
        started_by=user_id,
        started_at=now(),
        summary=empty_summary(),
    )
    await tx.sql.execute(runs.insert(), vars(run))
    event = inbox.new_event(EventKind.START, data=plain(trigger))
    await inbox.post(tx, run.id, event, Road.SIGNAL, awaited=True, request_key=key)
    return event.id
