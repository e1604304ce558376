from sqlalchemy import Boolean, Column, ForeignKey, Index, Integer, LargeBinary, Table, Text

from pausegate.store.tables.columns import JsonText, Moment, key, metadata, required, where

# `approvals/requests.py` says what the columns mean. None refers to a run's rows, which evidence outlives.
approval_requests = Table(
    "pausegate_approval_requests",
    metadata,
    key("id"),
    required("pause_id"),
    required("run_id"),
    required("root_id", index=True),
    required("flow_name"),
    required("flow_label"),
    required("node_id"),
    required("node_label"),
    required("region"),
    required("config", JsonText),
    required("can_revise", Boolean),
    Column("submitter_id", Text),
    required("barred", JsonText),
    required("distinct_from", JsonText),
    Column("object_name", Text),
    Column("record_id", Text),
    required("lock_record", Boolean),
    Column("watched", JsonText),
    required("record_revision", Integer),
    required("round", Integer),
    required("revisions", Integer),
    Column("previous_id", Text, index=True),
    Column("changes", JsonText),
    required("payload", JsonText),
    required("payload_hash"),
    required("outputs", JsonText),
    required("status"),
    required("created_at", Moment),
    required("clock_from", Moment),
    Column("escalate_at", Moment),
    Column("remind_at", Moment),
    Column("expires_at", Moment),
    Column("completed_at", Moment),
    required("needs_admin", Boolean),
    required("is_overdue", Boolean),
    Index("pausegate_approval_requests_stuck", "status", **where("needs_admin")),
    Index("pausegate_approval_requests_overdue", "status", "id", **where("is_overdue")),
    Index(None, "pause_id", "status"),
    Index("pausegate_approval_requests_one_pending", "pause_id", unique=True, **where("status = 'pending'")),
    Index("pausegate_approval_requests_rounds", "run_id", "node_id", "region", "round"),
    Index("pausegate_approval_requests_by_record", "record_id", "object_name", "status"),
    Index(None, "object_name", "id"),
    Index("pausegate_approval_requests_edited", "root_id", **where("record_revision > 0")),
    Index(None, "status", "id"),
    Index(None, "submitter_id", "id"),
)

approval_seats = Table(
    "pausegate_approval_seats",
    metadata,
    key("request_id", Text, ForeignKey(approval_requests.c.id)),
    key("number", Integer),
    required("holder"),
    required("claims", JsonText),
    required("status"),
    Column("voter", Text),
    Index(None, "holder", "status", "request_id"),
)

attachments = Table(
    "pausegate_attachments",
    metadata,
    key("id"),
    required("request_id", index=True),
    required("name"),
    required("size", Integer),
    required("sha256"),
    required("uploaded_by"),
    required("created_at", Moment),
    required("content", LargeBinary),
)

delegations = Table(
    "pausegate_delegations",
    metadata,
    key("id"),
    required("from_id", index=True),
    required("to_id", index=True),
    required("starts_at", Moment),
    required("ends_at", Moment),
    Column("reason", Text),
)

# The last value that a family of runs, or a flow that it set off, wrote to a field.
own_writes = Table(
    "pausegate_own_writes",
    metadata,
    key("root_id"),
    key("object_name"),
    key("record_id"),
    key("field"),
    Column("value", JsonText),
    required("is_direct", Boolean),
)
