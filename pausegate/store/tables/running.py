from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    ForeignKey,
    ForeignKeyConstraint,
    Index,
    Integer,
    LargeBinary,
    Table,
    Text,
)

from pausegate.store.tables.catalog import flow_revisions
from pausegate.store.tables.columns import JsonText, Moment, key, metadata, required, where

runs = Table(
    "pausegate_runs",
    metadata,
    key("id"),
    required("flow_name"),
    required("flow_revision", Integer),
    required("flow_version", Integer),
    required("trigger", JsonText),
    Column("user", JsonText),
    required("is_system", Boolean),
    required("may_need_approval", Boolean),
    required("hidden_fields", JsonText),
    required("root_id"),
    required("lineage"),
    Column("parent_id", Text),
    Column("business_key", Text),
    required("causes", JsonText),
    required("started_at", Moment),
    required("status"),
    Column("head", Text),
    required("busy", Boolean),
    required("has_children", Boolean),
    required("step_count", Integer),
    Column("last_pause", Text),
    required("epoch", Integer),
    required("summary", JsonText),
    Column("ending", JsonText),
    Column("completed_at", Moment),
    required("turns", Integer),
    required("state_bytes", BigInteger),
    Column("trace", Text),
    Column("forgot_from", Moment),
    required("times_forgotten", Integer),
    Column("pruned_at", Moment),
    ForeignKeyConstraint(
        ["flow_name", "flow_revision"], [flow_revisions.c.flow_name, flow_revisions.c.revision]
    ),
    Index(None, "root_id"),
    Index(None, "parent_id", "status", **where("parent_id IS NOT NULL")),
    Index(
        None,
        "business_key",
        "flow_name",
        unique=True,
        **where("business_key IS NOT NULL AND completed_at IS NULL"),
    ),
    Index("pausegate_runs_by_business_key", "business_key", **where("business_key IS NOT NULL")),
    Index("pausegate_runs_live", "id", **where("completed_at IS NULL")),
    Index(
        "pausegate_runs_to_prune",
        "completed_at",
        **where("completed_at IS NOT NULL AND pruned_at IS NULL AND parent_id IS NULL"),
    ),
    Index(None, "started_at", "id"),
    Index(None, "status", "started_at", "id"),
    Index(None, "flow_name", "started_at", "id"),
    Index(None, "flow_name", "status", "started_at", "id"),
)

run_state = Table(
    "pausegate_run_state",
    metadata,
    key("run_id", Text, ForeignKey(runs.c.id)),
    key("section"),
    key("key"),
    Column("value", Text),
    required("epoch", Integer),
    Column("earlier", Text),
)

# One row for each turn that ran nodes; `through` counts the run's steps up to its last.
run_steps = Table(
    "pausegate_run_steps",
    metadata,
    key("run_id", Text, ForeignKey(runs.c.id)),
    key("through", Integer),
    required("steps", JsonText),
)

inbox = Table(
    "pausegate_inbox",
    metadata,
    key("id"),
    required("run_id", Text, ForeignKey(runs.c.id)),
    required("event"),
    required("kind"),
    required("target"),
    required("status"),
    required("created_at", Moment),
    Column("deliver_at", Moment),
    Column("answer_from", Text),
    Column("answer", JsonText),
    Column("request_key", Text),
    Column("request_hash", Text),
    # Of a held signal.
    Column("signal", Text),
    Column("sent_by", Text),
    Column("expires_at", Moment),
    Column("problem", Text),
    Index(None, "answer_from", **where("answer_from IS NOT NULL")),
    Index(None, "run_id", "status", "created_at"),
    Index(None, "deliver_at", **where("deliver_at IS NOT NULL")),
    Index(None, "request_key", unique=True, **where("request_key IS NOT NULL")),
)

pauses = Table(
    "pausegate_pauses",
    metadata,
    key("id"),
    required("run_id", Text, ForeignKey(runs.c.id)),
    required("root_id"),
    required("node_id"),
    required("node_type"),
    required("kind"),
    Column("signal", Text),
    Column("due_at", Moment),
    required("detail", JsonText),
    required("status"),
    required("opened_at", Moment),
    Column("ended_by", Text),
    Column("outcome_id", Text),
    Column("waits_for", Text),
    Index(None, "waits_for", "status", "opened_at", **where("waits_for IS NOT NULL")),
    Index(None, "root_id", "status", "opened_at"),
    Index(None, "run_id", "status"),
    Index(None, "status", "opened_at", "id"),
    Index(None, "status", "due_at", **where("due_at IS NOT NULL")),
)

# What the reconciler found while the run's head was `head`.
findings = Table(
    "pausegate_findings",
    metadata,
    key("run_id", Text, ForeignKey(runs.c.id)),
    Column("head", Text),
    required("kind"),
    required("problem"),
    required("is_ahead", Boolean),
    required("found_at", Moment),
)

# Failures that an operator has seen to.
dismissals = Table(
    "pausegate_dismissals",
    metadata,
    key("run_id", Text, ForeignKey(runs.c.id)),
    required("failed_at", Moment),
)

# Payloads too large for a Temporal history, which holds their hash instead.
blobs = Table(
    "pausegate_blobs",
    metadata,
    key("run_id"),
    key("sha256"),
    required("content", LargeBinary),
)
