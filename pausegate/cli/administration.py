"""Commands that act on the database directly, for whoever has its URL."""

import asyncio
import getpass
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, TypeVar

from pausegate.connections.definition import Connections
from pausegate.connections.store import save_connection
from pausegate.errors import SetupError, StoreUnavailable
from pausegate.runs.context import Context, configured_context
from pausegate.store import schema
from pausegate.store.database import describe

T = TypeVar("T")


def upgrade_database() -> None:
    async def run() -> None:
        async with configured_context() as context:
            with outage_explained():
                await schema.upgrade(context.database)

    asyncio.run(run())


def operator() -> str:
    """Who a command is audited as."""
    return f"cli:{getpass.getuser()}"


def with_context(action: Callable[[Context], Awaitable[T]]) -> T:
    async def run() -> T:
        async with configured_context() as context:
            with outage_explained():
                await schema.require_current(context.database)
                return await action(replace(context, sends_events=False))

    return asyncio.run(run())


def in_transaction(action: Callable[..., Awaitable[T]], *arguments: Any) -> T:
    async def run(context: Context) -> T:
        async with context.database.transaction() as sql:
            return await action(sql, *arguments, by=operator())

    return with_context(run)


def in_snapshot(action: Callable[..., Awaitable[T]], *arguments: Any) -> T:
    async def run(context: Context) -> T:
        async with context.database.snapshot() as sql:
            return await action(sql, *arguments)

    return with_context(run)


async def save_connections(context: Context, declared: Connections) -> None:
    async with context.database.transaction() as sql:
        for connection in declared.connections:
            await save_connection(sql, context.settings, connection, by=operator())


@contextmanager
def outage_explained() -> Iterator[None]:
    """An operator at a terminal gets the cause, which callers of the API do not."""
    try:
        yield
    except StoreUnavailable as outage:
        raise SetupError(f"Cannot use the database: {describe(outage.__cause__)}") from None
