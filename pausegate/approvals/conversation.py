"""The verbs that say something and change nothing."""

from collections.abc import Sequence
from datetime import timedelta

from sqlalchemy import select

from pausegate.approvals.attachments import hashes_of
from pausegate.approvals.case import Case
from pausegate.approvals.rights import (
    find_seat,
    is_submitter,
    require_pending,
    require_seat,
    require_submitter,
)
from pausegate.approvals.telling import tell_approvers, tell_submitter
from pausegate.directory.callers import Caller
from pausegate.errors import Throttled, ValidationFailed, VoteForbidden
from pausegate.interpreter.values import JsonObject
from pausegate.runs.context import now
from pausegate.store.tables import audit

MAX_COMMENT = 10_000
REMINDER_GAP = timedelta(hours=4)


async def comment(case: Case, caller: Caller, comment: str | None, attachments: Sequence[str]) -> None:
    require_pending(case)
    if not (is_submitter(case, caller) or await find_seat(case, caller)):
        raise VoteForbidden("Only the submitter and pending approvers may comment")
    await case.audit("comment", caller.id, _required(comment), attachments=await hashes_of(case, attachments))
    await (tell_approvers if is_submitter(case, caller) else tell_submitter)(
        case, "comment", f"{caller.name} commented", comment
    )


async def request_info(case: Case, caller: Caller, comment: str | None) -> None:
    await require_seat(case, caller)
    await case.audit("request_info", caller.id, _required(comment))
    await tell_submitter(case, "question", f"{caller.name} asks", comment)


async def remind(case: Case, caller: Caller, comment: str | None) -> JsonObject:
    require_pending(case)
    require_submitter(case, caller)
    recent = (
        select(audit.c.number)
        .filter_by(request_id=case.request.id, action="remind")
        .where(audit.c.actor_id.is_not(None), audit.c.created_at > now() - REMINDER_GAP)
    )
    if await case.tx.sql.scalar(recent.limit(1)):
        raise Throttled("A reminder can be sent once in four hours")
    notified = await tell_approvers(case, "reminder", "Reminder", comment)
    await case.audit("remind", caller.id, comment, notified=notified)
    return {"notified": notified}


def _required(comment: str | None) -> str:
    if not (comment and comment.strip()):
        raise ValidationFailed("A comment is required")
    return comment
