"""Every table. Names carry a prefix, so that they can share a database with a team's own."""

from datetime import UTC, datetime
from typing import Any

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    DateTime,
    Dialect,
    ForeignKey,
    ForeignKeyConstraint,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    TypeDecorator,
    text,
)

from pausegate.interpreter.values import Json, decode, encode


class JsonText(TypeDecorator[Json]):
    """JSON kept as text, because `jsonb` reorders keys and drivers read its numbers as floats."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: Json, dialect: Dialect) -> str | None:
        return None if value is None else encode(value).decode()

    def process_result_value(self, value: str | None, dialect: Dialect) -> Json:
        return None if value is None else decode(value)


class Moment(TypeDecorator[datetime]):
    """An instant. SQLite stores no zone, so all are in UTC."""

    impl = DateTime(timezone=True)
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.astimezone(UTC)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.replace(tzinfo=value.tzinfo or UTC)


metadata = MetaData(
    naming_convention={
        "ix": "%(table_name)s_by_%(column_0_N_name)s",
        "uq": "%(table_name)s_one_%(column_0_N_name)s",
        "fk": "%(table_name)s_%(column_0_name)s_fk",
        "pk": "%(table_name)s_pk",
    }
)


def _required(name: str, kind: Any = Text, *arguments: Any, **options: Any) -> Column[Any]:
    return Column(name, kind, *arguments, nullable=False, **options)


def _key(name: str, kind: Any = Text, *arguments: Any) -> Column[Any]:
    return Column(name, kind, *arguments, primary_key=True)


def _where(condition: str) -> dict[str, Any]:
    return {"postgresql_where": text(condition), "sqlite_where": text(condition)}


users = Table(
    "pausegate_users",
    metadata,
    _key("id"),
    _required("name"),
    Column("email", Text),
    Column("manager", Text),
    _required("roles", JsonText),
    _required("active", Boolean),
)

memberships = Table(
    "pausegate_memberships",
    metadata,
    _key("kind"),
    _key("name"),
    _key("user_id", Text, ForeignKey(users.c.id)),
    Index(None, "user_id"),
)

# A user's token has no `flows`; a service key has the flows granted to it and no user.
tokens = Table(
    "pausegate_tokens",
    metadata,
    _key("sha256"),
    _required("owner", index=True),
    Column("flows", JsonText),
    _required("created_at", Moment),
)

flow_revisions = Table(
    "pausegate_flow_revisions",
    metadata,
    _key("flow_name"),
    _key("revision", Integer),
    _required("definition"),
    _required("published_by"),
    _required("published_at", Moment),
)

# A deleted flow keeps its row and its revisions, for the runs that are still on them.
flows = Table(
    "pausegate_flows",
    metadata,
    _key("name"),
    _required("revision", Integer),
    _required("status"),
    _required("enabled", Boolean),
    _required("deleted", Boolean),
)

runs = Table(
    "pausegate_runs",
    metadata,
    _key("id"),
    _required("flow_name"),
    _required("flow_revision", Integer),
    _required("flow_version", Integer),
    _required("trigger", JsonText),
    Column("started_by", Text),
    _required("started_at", Moment),
    _required("status"),
    Column("head", Text),
    _required("busy", Boolean),
    _required("step_count", Integer),
    _required("summary", JsonText),
    Column("ending", JsonText),
    Column("completed_at", Moment),
    ForeignKeyConstraint(
        ["flow_name", "flow_revision"], [flow_revisions.c.flow_name, flow_revisions.c.revision]
    ),
    Index(None, "started_at", "id"),
    Index(None, "status", "started_at", "id"),
    Index(None, "flow_name", "started_at", "id"),
    Index(None, "flow_name", "status", "started_at", "id"),
)

run_state = Table(
    "pausegate_run_state",
    metadata,
    _key("run_id", Text, ForeignKey(runs.c.id)),
    _key("section"),
    _key("key"),
    _required("value"),
)

# One row for each turn that ran nodes; `through` counts the run's steps up to its last.
run_steps = Table(
    "pausegate_run_steps",
    metadata,
    _key("run_id", Text, ForeignKey(runs.c.id)),
    _key("through", Integer),
    _required("steps", JsonText),
)

inbox = Table(
    "pausegate_inbox",
    metadata,
    _key("id"),
    _required("run_id", Text, ForeignKey(runs.c.id)),
    _required("event"),
    _required("status"),
    _required("created_at", Moment),
    Column("deliver_at", Moment),
    _required("awaited", Boolean),
    Column("answer", JsonText),
    Column("request_key", Text),
    Column("request_hash", Text),
    Index(None, "run_id", "status", "created_at"),
    Index(None, "deliver_at", **_where("deliver_at IS NOT NULL")),
    Index(None, "request_key", unique=True, **_where("request_key IS NOT NULL")),
)

pauses = Table(
    "pausegate_pauses",
    metadata,
    _key("id"),
    _required("run_id", Text, ForeignKey(runs.c.id)),
    _required("node_id"),
    _required("kind"),
    Column("signal", Text),
    Column("due_at", Moment),
    _required("detail", JsonText),
    _required("status"),
    _required("opened_at", Moment),
    Column("ended_at", Moment),
    Column("ended_by", Text),
    Index(None, "run_id", "status"),
)

dispatches = Table(
    "pausegate_dispatches",
    metadata,
    _key("id"),
    _required("run_id", Text, ForeignKey(runs.c.id)),
    _required("node_id"),
    _required("key"),
    _required("request", JsonText),
    _required("status"),
    _required("attempts", Integer),
    _required("in_doubt", Boolean),
    Column("problem", Text),
    Column("outcome", JsonText),
    _required("created_at", Moment),
    Column("attempted_at", Moment),
    Index(None, "run_id", "status"),
)

approval_requests = Table(
    "pausegate_approval_requests",
    metadata,
    _key("id"),
    _required("pause_id", Text, ForeignKey(pauses.c.id)),
    _required("run_id", Text, ForeignKey(runs.c.id), index=True),
    _required("flow_name"),
    _required("flow_label"),
    _required("node_id"),
    _required("node_label"),
    _required("behavior"),
    Column("submitter_id", Text),
    _required("barred", JsonText),
    _required("payload", JsonText),
    _required("payload_hash"),
    _required("status"),
    _required("created_at", Moment),
    Column("completed_at", Moment),
    Index(None, "pause_id", "status"),
    Index("pausegate_approval_requests_one_pending", "pause_id", unique=True, **_where("status = 'pending'")),
    Index(None, "created_at"),
    Index(None, "status", "created_at"),
    Index(None, "submitter_id", "created_at"),
)

# `holder` is a user id, or `position:<name>` for a position that nobody held.
approval_seats = Table(
    "pausegate_approval_seats",
    metadata,
    _key("request_id", Text, ForeignKey(approval_requests.c.id)),
    _key("number", Integer),
    _required("holder"),
    _required("positions", JsonText),
    _required("status"),
    Index(None, "holder", "status"),
)

audit = Table(
    "pausegate_audit",
    metadata,
    _key("number", BigInteger().with_variant(Integer, "sqlite")),
    _required("action"),
    Column("actor_id", Text),
    Column("run_id", Text),
    Column("request_id", Text, index=True),
    Column("comment", Text),
    _required("detail", JsonText),
    _required("created_at", Moment),
    Index(None, "actor_id", "request_id"),
)

# Payloads too large for a Temporal history, which holds their hash instead.
blobs = Table(
    "pausegate_blobs",
    metadata,
    _key("run_id"),
    _key("sha256"),
    _required("content", LargeBinary),
)
