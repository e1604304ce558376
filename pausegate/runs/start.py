"""Creating runs. Every kind of trigger comes through `start_run`."""

from collections.abc import Sequence
from dataclasses import dataclass

from msgspec.structs import replace
from sqlalchemy.ext.asyncio import AsyncConnection

from pausegate.directory.callers import Action, Caller
from pausegate.errors import BusinessKeyInUse, FlowDisabled, PermissionDenied, ValidationFailed
from pausegate.flows import catalog
from pausegate.flows.catalog import Published
from pausegate.interpreter.beginning import Trigger, first_scope
from pausegate.interpreter.draft import plain
from pausegate.interpreter.expressions import ExpressionError, holds, render_text
from pausegate.interpreter.flow import Flow
from pausegate.interpreter.messages import Event, EventKind
from pausegate.interpreter.steps import empty_summary
from pausegate.interpreter.values import JsonObject
from pausegate.records.sources import lives_elsewhere
from pausegate.runs import inbox
from pausegate.runs.answers import Ticket, next_rest, once, request_key
from pausegate.runs.context import Context, Transaction, now
from pausegate.runs.inbox import Waiter
from pausegate.runs.rest import Rest
from pausegate.runs.run import Run, new_id
from pausegate.runs.tracing import current_trace

MAX_BUSINESS_KEY_LENGTH = 255


@dataclass(frozen=True)
class Parentage:
    parent: Run
    # The child's lineage, up to its own id.
    prefix: str


async def trigger_flow(
    context: Context,
    caller: Caller,
    flow_name: str,
    params: JsonObject,
    business_key: str | None = None,
    idempotency_key: str | None = None,
    submitted_by: str | None = None,
) -> Rest | None:
    """Start a run and wait for its first rest. None means that the start condition was false."""
    caller.require_use(flow_name, Action.START)
    if len(business_key or "") > MAX_BUSINESS_KEY_LENGTH:
        raise ValidationFailed(f"A business key may have at most {MAX_BUSINESS_KEY_LENGTH} characters")
    key = request_key(
        idempotency_key, ["trigger", caller.id, flow_name], [params, business_key, submitted_by]
    )

    async def attempt() -> Ticket | None:
        async with context.transaction() as tx:
            published = await catalog.current(tx.sql, flow_name)
            flow = published.flow
            if flow.run_as == "system" and flow.starts_by_itself and not caller.is_granted(flow_name):
                raise PermissionDenied(
                    f"Flow '{flow_name}' runs as the system; only an admin may start it by hand"
                )
            await require_submitter(context, tx.sql, caller, submitted_by)
            trigger = Trigger(new_id("run"), params, caller.as_user())
            waiter = Waiter(trigger.run_id, key)
            run = await start_run(
                tx,
                published,
                trigger,
                {"type": "manual", "submittedBy": submitted_by},
                business_key=business_key,
                waiter=waiter,
            )
        return Ticket.after(tx, run, start_event_id(run.id)) if run else None

    ticket = await once(context, key, attempt)
    return None if ticket is None else await next_rest(context, ticket)


async def require_submitter(
    context: Context, sql: AsyncConnection, caller: Caller, user_id: str | None
) -> None:
    if user_id not in (None, caller.id) and not caller.may_submit_for_users:
        raise PermissionDenied("submittedBy needs a key made with --submit-for-users")
    if user_id and not await context.directory.audience(sql, [f"user:{user_id}"]):
        raise ValidationFailed(f"submittedBy: there is no active user '{user_id}'")


async def start_run(
    tx: Transaction,
    published: Published,
    trigger: Trigger,
    how: JsonObject,
    *,
    business_key: str | None = None,
    waiter: Waiter | None = None,
    parentage: Parentage | None = None,
    causes: Sequence[list[str]] = (),
) -> Run | None:
    """None if the start condition is false, or a run with the trigger's id exists already.

    `how` is the run's `trigger` as it is shown. With no `waiter` to refuse, a business key that is in
    use gives a run that fails and says so. Raises `FlowDisabled`.
    """
    flow = published.flow
    if not published.is_runnable:
        state = f"has the status '{flow.status}'" if published.enabled else "is switched off"
        raise FlowDisabled(f"Flow '{flow.name}' {state}")
    declared = flow.inputs_among(trigger.params)
    trigger = replace(trigger, params=declared, flow_name=flow.name, started_at=(started_at := now()))
    try:
        should_start, own_key = (
            (True, None) if trigger.error and not trigger.subject else _ask_start_node(flow, trigger)
        )
    except ExpressionError as error:
        should_start, own_key, trigger = True, None, replace(trigger, error=str(error))
    if not should_start:
        return None

    subject = trigger.subject
    shown: JsonObject = {"userId": trigger.user and trigger.user["id"]}
    if subject and subject.object_name:
        shown |= {"object": subject.object_name, "recordId": subject.record.get("id")}
        if flow.may_need_approval or parentage:
            shown["livesElsewhere"] = await lives_elsewhere(tx.sql, subject.object_name)
    if parentage is None and flow.has_children:
        shown["publication"] = published.publication
    run = Run(
        id=trigger.run_id,
        flow_name=flow.name,
        flow_revision=published.revision,
        flow_version=flow.version,
        trigger=how | shown,
        user=trigger.user,
        is_system=flow.run_as == "system",
        may_need_approval=flow.may_need_approval or parentage is not None,
        hidden_fields=flow.hidden_names(parentage.parent.hidden_fields if parentage else (), trigger.sources),
        started_at=started_at,
        summary=empty_summary(),
        root_id=parentage.parent.root_id if parentage else trigger.run_id,
        lineage=(parentage.prefix if parentage else "") + trigger.run_id,
        parent_id=parentage.parent.id if parentage else None,
        business_key=business_key or own_key,
        causes=list(causes),
        trace=current_trace(),
    )
    if not await tx.runs.add(run):
        if run.business_key is None or await tx.runs.find(run.id):
            return None
        in_use = f"A live run of '{flow.name}' already has the business key '{run.business_key}'"
        if waiter:
            raise BusinessKeyInUse(in_use)
        run.business_key, trigger = None, replace(trigger, error=in_use)
        await tx.runs.add(run)
    await inbox.post(tx, run.id, Event(start_event_id(run.id), EventKind.START, data=plain(trigger)), waiter)
    return run


def _ask_start_node(flow: Flow, trigger: Trigger) -> tuple[bool, str | None]:
    """Whether to start, and under which business key."""
    config = flow.start.config
    if config.condition is None and config.business_key is None:
        return True, None
    scope = first_scope(flow, trigger, now())
    try:
        if config.condition is not None and not holds(config.condition, scope):
            return False, None
    except ExpressionError as error:
        raise ExpressionError(f"start condition: {error}") from None
    key = render_text(config.business_key, scope)
    if len(key) > MAX_BUSINESS_KEY_LENGTH or "\0" in key:
        raise ExpressionError(f"businessKey must be text of at most {MAX_BUSINESS_KEY_LENGTH} characters")
    return True, key or None


def start_event_id(run_id: str) -> str:
    return f"start_{run_id}"


async def start_event(sql: AsyncConnection, run_id: str) -> Event:
    event = await inbox.find_event(sql, start_event_id(run_id))
    assert event is not None, "even pruning keeps it"
    return event
