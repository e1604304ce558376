"""Sending a request back, resubmitting it, and withdrawing it."""

from pausegate.approvals.case import Case
from pausegate.approvals.closing import close, decide
from pausegate.approvals.requests import Status
from pausegate.approvals.rights import (
    is_rework_of,
    is_submitter,
    require_pending,
    require_seat,
    require_submitter,
)
from pausegate.approvals.telling import tell_approvers, tell_submitter
from pausegate.directory.callers import Caller
from pausegate.errors import InvalidState, ValidationFailed
from pausegate.interpreter.messages import EventKind
from pausegate.interpreter.values import JsonObject
from pausegate.runs import inbox, pauses
from pausegate.runs.cancel import cancel_run
from pausegate.runs.inbox import Waiter
from pausegate.runs.lifecycle import settle
from pausegate.runs.pauses import Pause


async def revise(case: Case, caller: Caller, comment: str | None) -> JsonObject:
    request = case.request
    await require_seat(case, caller)
    if not request.can_revise:
        raise ValidationFailed("This step has no 'revise' edge, so it cannot be sent back")
    await case.audit("revise", caller.id, comment, payload_hash=request.payload_hash)
    if request.revisions < request.rules.max_revisions:
        await decide(case, Status.RETURNED, caller.id)
        await tell_submitter(case, "returned", "Sent back", comment)
        return {}
    await case.audit("reject", caller.id, "Sent back more often than maxRevisions allows")
    await decide(case, Status.REJECTED, caller.id, autoRejected=True)
    await tell_submitter(case, "rejected", "Rejected", comment)
    return {"autoRejected": True}


async def resubmit(case: Case, caller: Caller, comment: str | None) -> None:
    pause = await _rework_pause(case)
    require_submitter(case, caller)
    await case.audit("resubmit", caller.id, comment)
    event = inbox.new_event(EventKind.DECISION, pause.id, {"resubmitted": True})
    await pauses.claim(case.tx, case.run, event, caller.id, Waiter(case.run.id))
    case.moved = case.run, event.id


async def recall(case: Case, caller: Caller, comment: str | None) -> None:
    if case.request.status == Status.RETURNED:
        await _rework_pause(case)
        require_submitter(case, caller)
        await case.audit("recall", caller.id, comment)
        await close(case, Status.RECALLED)
        await cancel_run(case.tx, case.run, caller.id, f"Recalled by {caller.id}")
        await settle(case.tx, case.run)
        return
    require_pending(case)
    if not caller.is_admin:
        require_submitter(case, caller)
    await case.audit("recall", caller.id, comment, via_override=not is_submitter(case, caller))
    await tell_approvers(case, "recalled", "Recalled", comment)
    await decide(case, Status.RECALLED, caller.id)


async def _rework_pause(case: Case) -> Pause:
    request = case.request
    if request.status != Status.RETURNED:
        raise InvalidState(f"The request is {request.status}, not returned")
    for pause in await pauses.own_live_pauses(case.tx.sql, case.run.id):
        if is_rework_of(pause, request):
            return pause
        if pause.id == request.pause_id:
            raise InvalidState("The run has yet to take the send-back; try again shortly")
    raise InvalidState("The run no longer waits for this request's rework")
