"""Stops one statement that takes too long, and leaves its transaction usable."""

import asyncio
import sqlite3
from typing import Any

import asyncpg
from sqlalchemy import Executable, Result
from sqlalchemy.exc import DBAPIError
from sqlalchemy.ext.asyncio import AsyncConnection

from pausegate.store.chores import alongside
from pausegate.store.database import driver_of


async def execute_within(sql: AsyncConnection, query: Executable, seconds: float) -> Result[Any] | None:
    """For a SELECT inside a transaction. None if it was stopped."""
    execute = _on_postgres if sql.dialect.name == "postgresql" else _on_sqlite
    return await execute(sql, query, seconds)


async def _on_postgres(sql: AsyncConnection, query: Executable, seconds: float) -> Result[Any] | None:
    driver, ms, result = driver_of(sql), round(seconds * 1000), None
    # A long wait for a lock is not the query's fault. It ends sooner, and as an outage.
    await driver.execute(
        f"SAVEPOINT timed; SET LOCAL lock_timeout = {ms // 2}; SET LOCAL statement_timeout = {ms}"
    )
    try:
        result = await sql.execute(query)
    except DBAPIError as error:
        if getattr(error.orig, "sqlstate", None) != asyncpg.QueryCanceledError.sqlstate:
            raise
        await driver.execute("ROLLBACK TO timed")
    await driver.execute("RESET statement_timeout; RESET lock_timeout; RELEASE timed")
    return result


async def _on_sqlite(sql: AsyncConnection, query: Executable, seconds: float) -> Result[Any] | None:
    async def interrupt() -> None:
        await asyncio.sleep(seconds)
        await driver_of(sql).interrupt()

    try:
        async with alongside(interrupt()):
            return await sql.execute(query)
    except DBAPIError as error:
        if getattr(error.orig, "sqlite_errorcode", None) != sqlite3.SQLITE_INTERRUPT:
            raise
        return None
