from sqlalchemy import BigInteger, Column, Index, Table, Text

from pausegate.store.tables.columns import JsonText, Moment, key, metadata, required, where

# Triggers refuse every update and delete: see the first migration.
audit = Table(
    "pausegate_audit",
    metadata,
    key("chain"),
    key("number", BigInteger),
    required("created_at", Moment),
    required("action"),
    Column("actor_id", Text),
    Column("run_id", Text),
    Column("request_id", Text),
    Column("comment", Text),
    required("detail", JsonText),
    required("previous_hash"),
    required("hash"),
    Index(None, "request_id", "number"),
    Index(None, "actor_id", "request_id"),
    Index(None, "created_at", "chain", "number"),
    Index("pausegate_audit_one_escalation", "request_id", unique=True, **where("action = 'escalate'")),
)

# The last row of each chain. Its lock puts the chain's writers in order.
audit_heads = Table(
    "pausegate_audit_heads", metadata, key("chain"), required("number", BigInteger), required("hash")
)

public_keys = Table(
    "pausegate_public_keys", metadata, key("id"), required("pem"), required("first_used_at", Moment)
)

# Of runs that an import has brought from another installation.
receipts = Table(
    "pausegate_receipts", metadata, key("run_id"), required("flow_name"), required("document", JsonText)
)
