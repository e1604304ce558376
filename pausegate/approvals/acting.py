"""What every verb shares: lock the request, bring it up to date, and audit a refusal too."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from sqlalchemy import bindparam, select

from pausegate.approvals.case import Case
from pausegate.approvals.deadlines import meet_deadlines
from pausegate.approvals.handover import reseat
from pausegate.approvals.reading import may_see, view_of
from pausegate.approvals.requests import Status, columns
from pausegate.approvals.views import RequestView
from pausegate.approvals.visibility import DENIED, REFUSED
from pausegate.directory.callers import Caller
from pausegate.dispatch.outside_records import reread
from pausegate.errors import DutiesConflict, InvalidState, PayloadChanged, ResumeTargetLost, VoteForbidden
from pausegate.interpreter.values import JsonObject
from pausegate.runs.answers import Ticket, next_rest
from pausegate.runs.context import Context, now
from pausegate.runs.rest import Rest
from pausegate.runs.run import find_run
from pausegate.store.prepared import Prepared

# A verb raises these before it writes anything, or else means what it wrote to stand.
_REFUSALS = (VoteForbidden, InvalidState, ResumeTargetLost, PayloadChanged)

_RUN_WITH_RECORD = Prepared(
    select(columns.run_id)
    .filter_by(id=bindparam("request"), status=Status.PENDING)
    .where(columns.record_id.is_not(None))
)

Verb = Callable[[Case], Awaitable[JsonObject | None]]


@dataclass(frozen=True)
class Acted:
    request: RequestView
    # What the verb adds to its reply.
    extra: JsonObject
    # Where the run went, if the verb moved it.
    rest: Rest | None


async def act(context: Context, caller: Caller, request_id: str, name: str, verb: Verb) -> Acted:
    refusal, view, extra = None, None, None
    if name == "approve":
        await _reread_record(context, caller, request_id)
    async with context.transaction() as tx:
        case = await Case.lock(tx, request_id)
        await meet_deadlines(case, now())
        await reseat(case)
        case.moved = None
        try:
            extra = await verb(case)
            view = await view_of(tx.sql, context.directory, caller, case.request, case.seats)
        except _REFUSALS as error:
            refusal = error
            if isinstance(error, VoteForbidden):
                await case.audit(
                    REFUSED if isinstance(error, DutiesConflict) else DENIED,
                    caller.id,
                    error.message,
                    verb=name,
                )
    rest = await next_rest(context, Ticket.after(tx, *case.moved)) if case.moved else None
    if isinstance(refusal, PayloadChanged):
        async with context.database.read() as sql:
            newest = select(columns.id).where(
                columns.root_id == case.request.root_id,
                columns.status == Status.PENDING,
                columns.created_at > case.request.created_at,
            )
            successor = await sql.scalar(
                newest.order_by(columns.previous_id.is_distinct_from(request_id)).limit(1)
            )
        raise PayloadChanged(refusal.message, newRequestId=successor)
    if refusal or view is None:
        raise refusal or AssertionError
    return Acted(view, extra or {}, rest)


async def _reread_record(context: Context, caller: Caller, request_id: str) -> None:
    async with context.database.read() as sql:
        run_id = await _RUN_WITH_RECORD.value(sql, request=request_id)
        run = await find_run(sql, run_id) if run_id else None
        if not (run and run.outside_record and await may_see(sql, caller, request_id)):
            return
    await reread(context, [run.outside_record])
