import asyncio
import sqlite3
from contextlib import closing

import pytest

from pausegate.errors import StoreUnavailable
from pausegate.store import database as module
from pausegate.store.database import Database


@pytest.fixture
async def contested(tmp_path):
    """A new SQLite file, with the lock that another process holds while it sets the file up."""
    database = Database(f"sqlite:///{tmp_path / 'new.db'}")
    with closing(sqlite3.connect(tmp_path / "new.db", isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        yield database, other
    await database.close()


async def journal_mode(database):
    async with database.read() as connection:
        return (await connection.exec_driver_sql("PRAGMA journal_mode")).scalar()


async def test_opening_a_new_sqlite_file_waits_for_another_process_that_is_opening_it(contested):
    database, other = contested
    asyncio.get_running_loop().call_later(0.3, other.rollback)

    assert await journal_mode(database) == "wal"


async def test_that_wait_ends_as_an_outage(contested, monkeypatch):
    monkeypatch.setattr(module, "STATEMENT_SECONDS", 0.2)

    with pytest.raises(StoreUnavailable):
        await journal_mode(contested[0])
