"""The notifier's contract, and its built-in SQL implementation."""

from datetime import UTC, datetime
from typing import Protocol

from sqlalchemy import select
from sqlalchemy.ext.asyncio import AsyncConnection

from pausegate.directory.people import Directory
from pausegate.notifications.notice import EMAIL, WEBHOOK, Notice, stable_id, storable, stored_content
from pausegate.store.database import insert
from pausegate.store.tables import notifications, outbox, user_inbox


class Notifier(Protocol):
    async def send(self, sql: AsyncConnection, notice: Notice) -> int:
        """Returns how many people the notice reaches. It takes effect when the caller commits.

        Makes no network call. Sending an id again changes nothing and returns the first count.
        """


class SqlNotifier:
    def __init__(self, directory: Directory) -> None:
        self._directory = directory

    async def send(self, sql: AsyncConnection, notice: Notice) -> int:
        id_, now, content = stable_id(notice.id), datetime.now(UTC), stored_content(notice)
        people = await self._directory.audience(sql, [storable(name).strip() for name in notice.recipients])
        first_time = insert(sql, notifications).on_conflict_do_nothing().returning(notifications.c.id)
        row = {"id": id_, "recipients": sorted(people), "created_at": now, **content}
        if not await sql.scalar(first_time, row):
            earlier = await sql.execute(select(notifications.c.recipients).where(notifications.c.id == id_))
            return len(earlier.scalar_one())

        if people:
            copy = {"notification_id": id_, "topic": content["topic"], "read": False}
            await sql.execute(user_inbox.insert(), [{**copy, "user_id": user_id} for user_id in people])

        # Queued whatever this process's settings are: the worker that delivers may have others.
        mailed = [user_id for user_id in people if people[user_id] and EMAIL in (notice.channels or ())]
        waiting = {"notification_id": id_, "attempts": 0, "due_at": now}
        call = {**waiting, "id": id_, "channel": WEBHOOK, "user_id": None}
        mails = [
            {**waiting, "id": stable_id(id_, user), "channel": EMAIL, "user_id": user} for user in mailed
        ]
        await sql.execute(outbox.insert(), [call, *mails])
        return len(people)
