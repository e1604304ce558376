"""Connections and transactions. Any trouble in reaching the store becomes `StoreUnavailable`."""

import asyncio
import logging
import sqlite3
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from typing import Any

import aiosqlite
import asyncpg
import tenacity
from sqlalchemy import URL, Connection, Table, event, exc, func, make_url, select
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.ext.asyncio import AsyncConnection, AsyncEngine, create_async_engine

from pausegate.errors import SetupError, StoreUnavailable

logger = logging.getLogger(__name__)

CONNECT_SECONDS, CLOSE_SECONDS = 5, 2
STATEMENT_SECONDS = 15
# A frozen process must not keep a run's lock from the others.
IDLE_TRANSACTION_MS = 20_000

_OUTAGES = (
    *(exc.DBAPIError, exc.TimeoutError, OSError, sqlite3.Error),
    *(asyncpg.PostgresError, asyncpg.InterfaceError, asyncpg.InternalClientError),
)


Opening = Callable[[], AbstractAsyncContextManager[AsyncConnection]]


class Database:
    def __init__(
        self, url: str, connections: int = 10, schema: str | None = None, *, is_ours: bool = True
    ) -> None:
        self.schema = schema
        try:
            parsed = make_url(url)
        except (exc.ArgumentError, ValueError):
            parsed = URL.create("unreadable")
        self.is_postgres = parsed.get_backend_name() in ("postgres", "postgresql")
        if self.is_postgres:
            self._writer = self._reader = _postgres_engine(parsed, connections, schema)
        elif schema:
            raise SetupError("PAUSEGATE_DATABASE_SCHEMA needs PostgreSQL")
        elif parsed.get_backend_name() == "sqlite" and parsed.database not in (None, "", ":memory:"):
            # SQLite ignores FOR UPDATE, so a writer locks the file from its first statement. With one
            # writing connection, this process's writers queue up instead of polling for that lock.
            self._writer = _sqlite_engine(parsed, 1, "BEGIN IMMEDIATE")
            self._reader = _sqlite_engine(parsed, connections, "BEGIN", is_ours)
        else:
            raise SetupError("The database URL must be postgresql://user@host/name or sqlite:///path/to/file")

    def transaction(self) -> AbstractAsyncContextManager[AsyncConnection]:
        """Commits on leaving, or rolls back on an exception. Make no network call inside one."""
        return self._open(self._writer, "BEGIN")

    def read(self) -> AbstractAsyncContextManager[AsyncConnection]:
        return self._open(self._reader, None)

    def snapshot(self) -> AbstractAsyncContextManager[AsyncConnection]:
        """For several reads that have to agree with each other."""
        return self._open(self._reader, "BEGIN ISOLATION LEVEL REPEATABLE READ")

    async def close(self) -> None:
        await self._writer.dispose()
        await self._reader.dispose()

    @asynccontextmanager
    async def _open(self, engine: AsyncEngine, begin: str | None) -> AsyncIterator[AsyncConnection]:
        try:
            async with (
                _on_postgres(engine, begin)
                if self.is_postgres
                else engine.begin()
                if begin
                else engine.connect() as connection
            ):
                yield connection
        except exc.IntegrityError:
            raise
        except _OUTAGES as error:
            logger.warning("The store is unavailable: %s", describe(error))
            raise StoreUnavailable("The store cannot be reached; try again shortly") from error


def driver_of(connection: AsyncConnection) -> Any:
    assert connection.sync_connection is not None
    return connection.sync_connection.connection.driver_connection


def insert(connection: AsyncConnection, table: Table) -> postgresql.Insert | sqlite.Insert:
    """An INSERT that takes ON CONFLICT."""
    return sqlite.insert(table) if connection.dialect.name == "sqlite" else postgresql.insert(table)


def upsert(connection: AsyncConnection, table: Table) -> postgresql.Insert | sqlite.Insert:
    return replacing(insert(connection, table))


def replacing(statement: postgresql.Insert | sqlite.Insert) -> postgresql.Insert | sqlite.Insert:
    """The INSERT replaces the row with the same primary key."""
    table = statement.table
    rest = {column.name: statement.excluded[column.name] for column in table.c if not column.primary_key}
    return statement.on_conflict_do_update(index_elements=list(table.primary_key), set_=rest)


async def take_lock(connection: AsyncConnection, name: str) -> None:
    """Until the transaction ends. On SQLite, every writer already has the whole file."""
    if connection.dialect.name == "postgresql":
        await connection.execute(select(func.pg_advisory_xact_lock(func.hashtext(f"pausegate.{name}"))))


@asynccontextmanager
async def _on_postgres(engine: AsyncEngine, begin: str | None) -> AsyncIterator[AsyncConnection]:
    """The driver holds the transaction, since SQLAlchemy would begin it only at a statement of its own."""
    async with engine.connect() as connection:
        driver, is_sound = driver_of(connection), False
        try:
            if begin:
                await driver.execute(begin)
            try:
                yield connection
            except Exception as error:
                if isinstance(error, exc.IntegrityError) or not isinstance(error, _OUTAGES):
                    if begin:
                        await driver.execute("ROLLBACK")
                    is_sound = True
                raise
            if begin:
                await driver.execute("COMMIT")
            is_sound = True
        finally:
            if not is_sound:
                # Closing waits until a statement under way is cancelled, which would else keep its locks.
                try:
                    with suppress(*_OUTAGES):
                        await asyncio.wait_for(driver.close(), CLOSE_SECONDS)
                finally:
                    driver.terminate()


def describe(error: BaseException | None) -> str:
    """The driver's own words, without the statement."""
    cause = getattr(error, "orig", None) or error
    return str(cause) or type(cause).__name__


def _postgres_engine(url: URL, connections: int, schema: str | None) -> AsyncEngine:
    # asyncpg reads the URL itself, so that sslmode and the PG* variables mean what they do in libpq.
    dsn = url.set(drivername="postgresql").render_as_string(hide_password=False)

    async def connect() -> Any:
        connection = await asyncpg.connect(dsn, timeout=CONNECT_SECONDS, command_timeout=STATEMENT_SECONDS)
        await connection.execute(f"SET idle_in_transaction_session_timeout = {IDLE_TRANSACTION_MS}")
        if schema:
            await connection.execute(f'SET search_path = "{schema}"')
        return connection

    engine = create_async_engine(
        "postgresql+asyncpg://",
        async_creator=connect,
        isolation_level="AUTOCOMMIT",
        pool_reset_on_return=None,
        **_pool(connections),
    )

    @event.listens_for(engine.sync_engine, "checkout")
    def replace_if_closed(connection: Any, *_: Any) -> None:
        if connection.driver_connection.is_closed():
            raise exc.DisconnectionError

    return engine


def _sqlite_engine(url: URL, connections: int, begin: str, is_ours: bool = True) -> AsyncEngine:
    engine = create_async_engine(
        url.set(drivername="sqlite+aiosqlite"),
        connect_args={"timeout": STATEMENT_SECONDS, "isolation_level": None},
        **_pool(connections),
    )

    @event.listens_for(engine.sync_engine, "connect")
    def configure(connection: Any, _: Any) -> None:
        if is_ours:
            connection.run_async(_configure_sqlite)

    @event.listens_for(engine.sync_engine, "begin")
    def start(connection: Connection) -> None:
        connection.exec_driver_sql(begin)

    return engine


async def _configure_sqlite(connection: aiosqlite.Connection) -> None:
    # The switch to WAL does not wait for its lock as other statements do, and processes start together.
    while_locked = tenacity.AsyncRetrying(
        retry=tenacity.retry_if_exception_message("database is locked"),
        wait=tenacity.wait_random(0, 0.05),
        stop=tenacity.stop_after_delay(STATEMENT_SECONDS),
        reraise=True,
    )
    async for attempt in while_locked:
        with attempt:
            for pragma in ("journal_mode = WAL", "synchronous = FULL", "foreign_keys = ON"):
                await connection.execute_fetchall(f"PRAGMA {pragma}")


def _pool(connections: int) -> dict[str, Any]:
    return {
        "pool_size": connections,
        "max_overflow": 0,
        "pool_timeout": STATEMENT_SECONDS,
        "hide_parameters": True,
    }
