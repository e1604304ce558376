from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    ForeignKey,
    Index,
    Integer,
    Table,
    Text,
)

from pausegate.store.tables.columns import JsonText, Moment, key, metadata, required, where
from pausegate.store.tables.running import pauses, runs

approval_requests = Table(
    "pausegate_approval_requests",
    metadata,
    key("id"),
    required("pause_id", Text, ForeignKey(pauses.c.id)),
    required("run_id", Text, ForeignKey(runs.c.id), index=True),
    required("root_id"),
    required("flow_name"),
    required("flow_label"),
    required("node_id"),
    required("node_label"),
    required("behavior"),
    Column("submitter_id", Text),
    required("barred", JsonText),
    Column("object_name", Text),
    Column("record_id", Text),
    required("lock_record", Boolean),
    required("payload", JsonText),
    required("payload_hash"),
    required("status"),
    required("created_at", Moment),
    Column("completed_at", Moment),
    Index(None, "pause_id", "status"),
    Index("pausegate_approval_requests_one_pending", "pause_id", unique=True, **where("status = 'pending'")),
    Index(None, "record_id", "object_name", "status"),
    Index(None, "object_name", "created_at"),
    Index(None, "created_at"),
    Index(None, "status", "created_at"),
    Index(None, "submitter_id", "created_at"),
)

# `holder` is a user id, or `position:<name>` for a position that nobody held.
approval_seats = Table(
    "pausegate_approval_seats",
    metadata,
    key("request_id", Text, ForeignKey(approval_requests.c.id)),
    key("number", Integer),
    required("holder"),
    required("positions", JsonText),
    required("status"),
    Index(None, "holder", "status"),
)

audit = Table(
    "pausegate_audit",
    metadata,
    key("number", BigInteger().with_variant(Integer, "sqlite")),
    required("action"),
    Column("actor_id", Text),
    Column("run_id", Text),
    Column("request_id", Text, index=True),
    Column("comment", Text),
    required("detail", JsonText),
    required("created_at", Moment),
    Index(None, "actor_id", "request_id"),
)
