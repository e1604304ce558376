import asyncio

from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext

from pausegate.store import schema
from pausegate.store.database import Database
from pausegate.store.tables import metadata


def differences(connection):
    return compare_metadata(
        MigrationContext.configure(connection, opts={"version_table": schema.VERSION_TABLE}), metadata
    )


async def test_simultaneous_upgrades_build_exactly_the_tables_that_the_code_uses(new_database):
    url = new_database()
    databases = [Database(url), Database(url)]

    await asyncio.gather(*map(schema.upgrade, databases))

    async with databases[0].read() as connection:
        assert await connection.run_sync(differences) == []
    for database in databases:
        await database.close()
