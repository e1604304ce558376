from alembic import context

from pausegate.store.schema import VERSION_TABLE
from pausegate.store.tables import metadata

context.configure(
    connection=context.config.attributes["connection"], target_metadata=metadata, version_table=VERSION_TABLE
)
context.run_migrations()
