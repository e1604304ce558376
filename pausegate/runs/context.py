"""What the services work with, and the transaction that they pass to each other."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from typing import TYPE_CHECKING

from sqlalchemy.ext.asyncio import AsyncConnection
from temporalio.client import Client

from pausegate.directory.people import Directory, SqlDirectory
from pausegate.dispatch.sender import Sender
from pausegate.errors import StoreUnavailable
from pausegate.interpreter.messages import Event
from pausegate.notifications.notifier import Notifier, SqlNotifier
from pausegate.records.contract import RecordStore
from pausegate.records.sql_store import SqlRecordStore
from pausegate.runs.connecting import connect_temporal, own_client
from pausegate.runs.courier import Courier, Delivery
from pausegate.runs.run import LockedRuns
from pausegate.settings import Settings, read_settings
from pausegate.setup import Setup, load_setup
from pausegate.store import schema
from pausegate.store.database import Database
from pausegate.store.notices import Notices

if TYPE_CHECKING:
    from pausegate.directory.oidc import Issuer

logger = logging.getLogger(__name__)

# A relay sends the rest, at a pace that Temporal can take.
SENT_AT_ONCE = 100


def now() -> datetime:
    return datetime.now(UTC)


@dataclass
class Transaction:
    """Lock in the order run, pause, request. `to_send` and `answered` take effect after the commit."""

    context: "Context"
    sql: AsyncConnection
    runs: LockedRuns
    # The run whose checkpoint this is. It learns of its new events from the checkpoint's answer.
    checkpointing: str | None = None
    to_send: list[tuple[str, Event]] = field(default_factory=list)
    # Lines for the log, each with its run.
    news: list[tuple[str, str]] = field(default_factory=list)
    answered: set[str] = field(default_factory=set)
    deliveries: dict[str, asyncio.Task[Delivery]] = field(default_factory=dict)


@dataclass(frozen=True)
class Context:
    settings: Settings
    database: Database
    notices: Notices
    setup: Setup
    temporal: Client
    courier: Courier
    sender: Sender
    directory: Directory
    records: RecordStore
    notifier: Notifier
    # A command at a terminal need not reach Temporal: it leaves its events to the relays.
    sends_events: bool = True
    other_databases: dict[str, Database] = field(default_factory=dict)

    @cached_property
    def issuer(self) -> "Issuer":
        from pausegate.directory.oidc import Issuer

        return Issuer(self.settings.oidc_issuer or "")

    def database_at(self, url: str) -> Database:
        """A team's own, in which some of its records live."""
        if url not in self.other_databases:
            self.other_databases[url] = Database(url, connections=2, is_ours=False)
        return self.other_databases[url]

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator[Transaction]:
        async with self.database.transaction() as connection:
            transaction = Transaction(self, connection, LockedRuns(connection))
            yield transaction
            await transaction.runs.flush()
            for run_id in transaction.answered:
                await self.notices.send(connection, run_id)
        for run_id, line in transaction.news:
            logger.info(line, extra={"run_id": run_id})
        for run_id in transaction.answered:
            self.notices.ring(run_id)
        for run_id, event in transaction.to_send[: SENT_AT_ONCE * self.sends_events]:
            transaction.deliveries[event.id] = self.courier.send(run_id, event)


@asynccontextmanager
async def open_context(
    settings: Settings,
    temporal: Client | str | None = None,
    *,
    setup: Setup | None = None,
    open_objects: bool = False,
) -> AsyncIterator[Context]:
    """Opens no connection yet, so that a process can start while the store or Temporal is down."""
    database, setup = (
        Database(settings.database_url, settings.database_connections, settings.database_schema),
        setup or Setup(),
    )
    client = (
        own_client(temporal, database, setup)
        if isinstance(temporal, Client)
        else await connect_temporal(database, setup, temporal, lazy=True)
    )
    courier, directory = Courier(client, settings), SqlDirectory()
    context = Context(
        settings,
        database,
        Notices(database),
        setup,
        client,
        courier,
        Sender(settings.allowed_networks),
        directory,
        SqlRecordStore(open_objects),
        SqlNotifier(directory),
    )
    try:
        yield context
    finally:
        await courier.drain()
        for each in (database, *context.other_databases.values()):
            await each.close()


def configured_context() -> AbstractAsyncContextManager[Context]:
    """As the environment says."""
    return open_context(read_settings(), setup=load_setup())


async def require_ready(context: Context) -> None:
    with suppress(StoreUnavailable):  # an outage passes, and the process has to be there when it does
        await schema.require_current(context.database)
