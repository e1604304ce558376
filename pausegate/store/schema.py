"""Creates and upgrades the tables, and checks that a process may use them."""

from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection, func, select
from sqlalchemy.schema import CreateSchema

from pausegate.errors import SetupError
from pausegate.store.database import Database, take_lock
from pausegate.store.tables import installation

MIGRATIONS = Path(__file__).with_name("migrations")
VERSION_TABLE = "pausegate_schema_version"


async def upgrade(database: Database) -> None:
    """Apply the missing migrations in one transaction. Several processes may try at once."""
    async with database.transaction() as connection:
        await take_lock(connection, "upgrade")
        if database.schema and not await connection.scalar(
            select(func.to_regnamespace(database.schema).is_not(None))
        ):
            await connection.execute(CreateSchema(database.schema))
        await connection.run_sync(_upgrade)


async def require_current(database: Database) -> None:
    async with database.read() as connection:
        if await connection.run_sync(_is_behind):
            raise SetupError("The database is not ready for this release: run `pausegate db upgrade`")


async def installation_id(database: Database) -> str:
    async with database.read() as connection:
        return str(await connection.scalar(select(installation.c.id)))


def alembic_config(connection: Connection) -> Config:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    return config


def _upgrade(connection: Connection) -> None:
    if _is_behind(connection):
        command.upgrade(alembic_config(connection), "head")


def _is_behind(connection: Connection) -> bool:
    # Migrations only add, so a schema from a later release serves this one too. Revisions sort by age.
    context = MigrationContext.configure(connection, opts={"version_table": VERSION_TABLE})
    return (context.get_current_revision() or "") < (ScriptDirectory(MIGRATIONS).get_current_head() or "")
