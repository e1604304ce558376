"""Notices about a request. They name it and link to it, and hold none of its values but its title."""

import logging
from collections.abc import Collection

from pausegate.approvals.case import Case
from pausegate.approvals.delegations import delegates_of
from pausegate.approvals.seats import pending_holders
from pausegate.notifications.notice import EMAIL, INBOX, Notice
from pausegate.runs.run import new_id

logger = logging.getLogger(__name__)


async def tell(
    case: Case,
    recipients: Collection[str],
    topic: str,
    headline: str,
    message: str | None = None,
    severity: str = "info",
) -> int:
    """`recipients` are sources, such as `user:ann`. Returns how many people they are."""
    if not recipients:
        return 0
    request, context = case.request, case.tx.context
    about = " · ".join(filter(None, (request.flow_label, request.node_label, request.title)))
    notice = Notice(
        new_id("ntc"),
        sorted(recipients),
        f"{headline}: {about}",
        message,
        topic=f"approval.{topic}",
        action_url=f"{context.settings.public_url}/approvals/{request.id}",
        severity=severity,
        channels=[INBOX, EMAIL],
        source_object="approval_request",
        source_id=request.id,
    )
    return await context.notifier.send(case.tx.sql, notice)


async def tell_submitter(case: Case, topic: str, headline: str, message: str | None = None) -> None:
    await tell(
        case, [f"user:{name}" for name in filter(None, [case.request.submitter_id])], topic, headline, message
    )


async def tell_approvers(
    case: Case, topic: str, headline: str, message: str | None = None, but: Collection[str] = ()
) -> int:
    """Those who are pending, and whoever stands in for them."""
    asked = [holder for holder in pending_holders(case.seats) if holder not in but and ":" not in holder]
    delegates = {name for name in await delegates_of(case.tx.sql, asked) if name not in case.request.barred}
    return await tell(case, [f"user:{name}" for name in {*asked, *delegates}], topic, headline, message)


async def ask_newcomers(case: Case, asked_before: Collection[str] = (), message: str | None = None) -> None:
    await tell_approvers(case, "requested", "Approval needed", message, but=asked_before)
    if case.request.needs_admin:
        logger.warning(
            "Request %s of '%s' has too few approvers, and waits for an admin",
            case.request.id,
            case.request.flow_name,
            extra={"run_id": case.run.id},
        )
        advice = "It cannot be decided until an admin reassigns or overrides it."
        await tell(case, ["role:admin"], "needs_admin", "Too few approvers", advice, "critical")
