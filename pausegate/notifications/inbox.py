"""A user's own notifications: reading them, and marking them as read."""

from collections.abc import Collection

from pydantic import Field
from sqlalchemy import func, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from pausegate.store.tables import notifications, user_inbox
from pausegate.views import Page, Timestamp, View, unknown_cursor

MAX_UNREAD_COUNTED = 10_000

_SHOWN = (
    notifications.c.topic.label("type"),
    notifications.c.message.label("body"),
    *notifications.c["id", "title", "action_url", "severity", "created_at"],
    *notifications.c["source_object", "source_id", "actor_id"],
)


class Notification(View):
    id: str
    type: str
    title: str
    body: str
    read: bool
    action_url: str | None = None
    severity: str | None = None
    source_object: str | None = None
    source_id: str | None = None
    actor_id: str | None = None
    created_at: Timestamp


class NotificationPage(Page):
    notifications: list[Notification]
    unread_count: int = Field(description=f"On all pages, counted up to {MAX_UNREAD_COUNTED}.")


async def list_notifications(
    sql: AsyncConnection, user_id: str, read: bool | None, topic: str | None, limit: int, cursor: str | None
) -> NotificationPage:
    """Newest first. The cursor is the id of the last notification on the page before."""
    copies = select(user_inbox.c.number).where(user_inbox.c.user_id == user_id)
    matching = copies if topic is None else copies.where(user_inbox.c.topic == topic)
    unread = matching.where(~user_inbox.c.read).limit(MAX_UNREAD_COUNTED).subquery()
    if cursor is not None:
        last = await sql.scalar(copies.where(user_inbox.c.notification_id == cursor))
        if last is None:
            raise unknown_cursor("notification of yours")
        matching = matching.where(user_inbox.c.number < last)

    newest = (
        matching.add_columns(user_inbox.c.read, *_SHOWN)
        .join_from(user_inbox, notifications)
        .order_by(user_inbox.c.number.desc())
        .limit(limit + 1)
    )
    # The indexes keep read and unread copies apart, so each kind is one short scan.
    rows = [
        row
        for state in ((False, True) if read is None else (read,))
        for row in await sql.execute(newest.where(user_inbox.c.read == state))
    ]
    rows.sort(key=lambda row: row.number, reverse=True)
    has_more = len(rows) > limit
    return NotificationPage(
        notifications=[Notification.model_validate(row._asdict()) for row in rows[:limit]],
        unread_count=(await sql.execute(select(func.count()).select_from(unread))).scalar_one(),
        has_more=has_more,
        next_cursor=rows[limit - 1].id if has_more else None,
    )


async def mark_read(sql: AsyncConnection, user_id: str, ids: Collection[str] | None = None) -> int:
    """Marks all of them if no ids are given. Returns how many were unread."""
    unread = update(user_inbox).where(user_inbox.c.user_id == user_id, ~user_inbox.c.read)
    chosen = unread if ids is None else unread.where(user_inbox.c.notification_id.in_(ids))
    return (await sql.execute(chosen.values(read=True))).rowcount
