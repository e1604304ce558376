from sqlalchemy import BigInteger, Boolean, Column, ForeignKey, Index, Integer, Table, Text

from pausegate.store.tables.columns import JsonText, Moment, key, metadata, required, where
from pausegate.store.tables.running import runs

# `dispatch/ledger.py` says what the columns mean.
dispatches = Table(
    "pausegate_dispatches",
    metadata,
    key("id"),
    required("run_id", Text, ForeignKey(runs.c.id)),
    required("node_id"),
    required("key"),
    required("request", JsonText),
    required("is_write", Boolean),
    Column("connection", Text),
    Column("unapproved", JsonText),
    Column("replacement", JsonText),
    Column("plan", JsonText),
    required("status"),
    required("attempts", Integer),
    required("earlier_attempts", Integer),
    required("lookups", Integer),
    required("attempt_log", JsonText),
    required("in_doubt", Boolean),
    required("is_withdrawn", Boolean),
    required("possible_duplicate", Boolean),
    Column("problem", Text),
    Column("outcome_id", Text),
    Column("downstream_id", Text),
    Column("request_hash", Text),
    required("created_at", Moment),
    Column("first_attempted_at", Moment),
    Column("attempted_at", Moment),
    Column("not_before", Moment),
    Column("release_at", Moment),
    Column("brake", Text),
    Index(None, "run_id", "status"),
    Index(None, "created_at", "id"),
    Index(None, "status", "created_at", "id"),
    Index(None, "release_at", **where("release_at IS NOT NULL")),
    Index("pausegate_dispatches_to_reconcile", "created_at", **where("possible_duplicate")),
)

connections = Table(
    "pausegate_connections",
    metadata,
    key("name"),
    required("definition", JsonText),
    Column("secrets", Text),
    Column("tokens", Text),
    # One worker at a time renews the tokens, since a refresh token may work only once.
    Column("renewing_until", Moment),
)

# An attempt on a connection that has limits. `amount` is in ten-thousandths.
usage = Table(
    "pausegate_usage",
    metadata,
    key("dispatch_id"),
    key("attempt", Integer),
    required("connection"),
    required("at", Moment),
    required("amount", BigInteger),
    Index(None, "connection", "at", "amount"),
)

# `target` is `all`, `flow:<name>` or `connection:<name>`.
brakes = Table(
    "pausegate_brakes",
    metadata,
    key("target"),
    required("reason"),
    required("set_by"),
    required("set_at", Moment),
)
