"""Tells waiting requests that a row is worth reading again. A lost notice costs only time."""

import asyncio
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from sqlalchemy import Text, bindparam, func, select
from sqlalchemy.ext.asyncio import AsyncConnection

from pausegate.errors import StoreUnavailable
from pausegate.store.database import Database, driver_of
from pausegate.store.prepared import Prepared

CHANNEL = "pausegate"
_NOTIFY = Prepared(select(func.pg_notify(CHANNEL, bindparam("topic", type_=Text))))


class Notices:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._watchers: dict[str, set[asyncio.Event]] = defaultdict(set)
        # SQLite carries no notice between processes, so watchers look for themselves more often.
        self.recheck_seconds = 0.5 if database.is_postgres else 0.05

    @contextmanager
    def watch(self, topic: str) -> Iterator[asyncio.Event]:
        event = asyncio.Event()
        self._watchers[topic].add(event)
        try:
            yield event
        finally:
            self._watchers[topic].discard(event)
            if not self._watchers[topic]:
                del self._watchers[topic]

    def ring(self, topic: str) -> None:
        """Wake this process's watchers."""
        for event in self._watchers.get(topic, ()):
            event.set()

    async def send(self, connection: AsyncConnection, topic: str) -> None:
        """Wake other processes' watchers when the transaction commits."""
        if self._database.is_postgres:
            await _NOTIFY.run(connection, {"topic": topic})

    async def listen(self) -> None:
        """Hear other processes, until cancelled."""
        while self._database.is_postgres:
            with suppress(StoreUnavailable):
                await self._listen_until_lost()
            await asyncio.sleep(1)

    async def _listen_until_lost(self) -> None:
        lost = asyncio.Event()
        async with self._database.read() as connection:
            driver = driver_of(connection)
            try:
                driver.add_termination_listener(lambda _: lost.set())
                await driver.add_listener(CHANNEL, lambda *notice: self.ring(notice[-1]))
                await lost.wait()
            finally:
                await connection.invalidate()
