from sqlalchemy import (
    Boolean,
    Column,
    Integer,
    Table,
    Text,
)

from pausegate.store.tables.columns import Moment, key, metadata, required

flow_revisions = Table(
    "pausegate_flow_revisions",
    metadata,
    key("flow_name"),
    key("revision", Integer),
    required("definition"),
    required("published_by"),
    required("published_at", Moment, index=True),
)

# A deleted flow keeps its row and its revisions, for the runs that are still on them.
flows = Table(
    "pausegate_flows",
    metadata,
    key("name"),
    required("revision", Integer),
    required("status"),
    required("enabled", Boolean),
    required("deleted", Boolean),
    # The object whose writes may start it.
    Column("trigger_object", Text, index=True),
    required("starts_by_itself", Boolean),
    # Once it has had a schedule: nothing that was due up to this moment will start a run.
    Column("fired_through", Moment),
)
