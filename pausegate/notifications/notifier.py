"""The notifier's contract, and its built-in SQL implementation."""

from datetime import UTC, datetime
from typing import Protocol

from sqlalchemy import select
from sqlalchemy.ext.asyncio import AsyncConnection

from pausegate.directory.people import Directory
from pausegate.notifications.notice import EMAIL, WEBHOOK, Notice, stable_id, storable, stored_content
from pausegate.store.prepared import adding, adding_new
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
        row = {"id": id_, "recipients": sorted(people), "created_at": now, **content}
        if not await adding_new(notifications).rows(sql, **row):
            earlier = await sql.execute(select(notifications.c.recipients).where(notifications.c.id == id_))
            return len(earlier.scalar_one())

        if people:
            copy = {"notification_id": id_, "topic": content["topic"], "read": False}
            await adding(user_inbox).run(sql, *({**copy, "user_id": user_id} for user_id in people))

        # Queued whatever this process's settings are: the worker that delivers may have others.
        mailed = [user_id for user_id in people if people[user_id] and EMAIL in (notice.channels or ())]
        waiting = {"notification_id": id_, "attempts": 0, "due_at": now}
        call = {**waiting, "id": id_, "channel": WEBHOOK, "user_id": None}
        mails = [
            {**waiting, "id": stable_id(id_, user), "channel": EMAIL, "user_id": user} for user in mailed
        ]
        await adding(outbox).run(sql, call, *mails)
        return len(people)
