"""Reminders, escalation and expiry. The request's pause has one Temporal timer, for whichever is next."""

from datetime import datetime

from sqlalchemy import update

from pausegate.approvals.case import Case
from pausegate.approvals.closing import decide
from pausegate.approvals.drift import find_drift
from pausegate.approvals.handover import replace_pending
from pausegate.approvals.requests import Request, Status
from pausegate.approvals.seats import has_voted, pending_holders
from pausegate.approvals.slate import members_of
from pausegate.approvals.telling import ask_newcomers, tell, tell_approvers, tell_submitter
from pausegate.interpreter.expressions import moment_after
from pausegate.interpreter.nodes.approval_config import Escalation, hours
from pausegate.runs.context import now
from pausegate.store.tables import pauses


def start_clock(request: Request) -> None:
    rules = request.rules
    if escalation := rules.active_escalation:
        # Else an edit just before the deadline would be approved with nobody having had time to see it.
        since = request.created_at if escalation.action == "auto_approve" else request.clock_from
        request.escalate_at = since + hours(escalation.timeout_hours)
    if rules.remind_every_hours:
        request.remind_at = request.created_at + hours(rules.remind_every_hours)
    if rules.expires_after:
        request.expires_at = moment_after(rules.expires_after, request.clock_from)


async def set_timer(case: Case) -> None:
    await case.tx.sql.execute(
        update(pauses).filter_by(id=case.request.pause_id).values(due_at=case.request.next_due)
    )


async def meet_deadlines(case: Case, moment: datetime) -> None:
    """Do all that is due by `moment`, in order. Its timer calls this, and so does a vote that comes first."""
    request = case.request
    while case.is_pending and (due := request.next_due) and due <= moment:
        if due == request.expires_at:
            await case.audit("expire", None)
            await decide(case, Status.EXPIRED, None)
            await tell_submitter(case, "expired", "Expired")
        elif due == request.escalate_at and (escalation := request.rules.active_escalation):
            await _escalate(case, escalation)
        else:
            await case.change(remind_at=max(moment, now()) + hours(request.rules.remind_every_hours))
            await case.audit("remind", None, notified=await tell_approvers(case, "reminder", "Reminder"))
        if case.is_pending:
            await set_timer(case)


async def _escalate(case: Case, escalation: Escalation) -> None:
    # A unique index lets a request have one such row, so this cannot happen twice.
    await case.audit("escalate", None, escalation=escalation.action, escalate_to=escalation.escalate_to)
    await case.change(escalate_at=None, is_overdue=True)
    source = await _source_of(case, escalation.escalate_to)
    match escalation.action:
        case "auto_approve" if (drift := await find_drift(case.tx, case.run)) and drift.concerns(
            case.request
        ):
            case.moved = await drift.take_in()
            case.request.status = Status.SUPERSEDED
        case "auto_approve":
            await case.audit("approve", None, "Its deadline passed", payload_hash=case.request.payload_hash)
            await decide(case, Status.APPROVED, None, autoApproved=True)
        case "auto_reject":
            await case.audit("reject", None, "Its deadline passed", payload_hash=case.request.payload_hash)
            await decide(case, Status.REJECTED, None, autoRejected=True)
        case "reassign" if source:
            await _reassign(case, source)
        case _:
            await tell_approvers(case, "overdue", "Overdue")
            await tell(case, [source] if source else [], "overdue", "Overdue", severity="warning")
    if escalation.notify_submitter:
        await tell_submitter(
            case, "escalated", "Escalated", f"Its deadline passed. It is now {case.request.status}."
        )


async def _source_of(case: Case, name: str | None) -> str | None:
    return name and (f"user:{name}" if await members_of(case.tx, f"user:{name}") else f"position:{name}")


async def _reassign(case: Case, source: str) -> None:
    barred, asked = await case.barred(), pending_holders(case.seats)
    heirs = [
        name
        for name in await members_of(case.tx, source)
        if name not in barred and not has_voted(case.seats, name)
    ]
    if heirs:
        await replace_pending(case, heirs, source)
        await ask_newcomers(case, asked, "It was escalated to you.")
    else:
        advice = f"Nobody at {source} can take it, so its approvers stay as they were."
        await tell(case, ["role:admin"], "needs_admin", "Overdue", advice, "critical")
