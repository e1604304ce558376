from sqlalchemy import (
    Boolean,
    Column,
    ForeignKey,
    Index,
    Table,
    Text,
)

from pausegate.store.tables.columns import JsonText, Moment, key, metadata, required

users = Table(
    "pausegate_users",
    metadata,
    key("id"),
    required("name"),
    Column("email", Text),
    Column("manager", Text),
    required("roles", JsonText),
    required("active", Boolean),
)

memberships = Table(
    "pausegate_memberships",
    metadata,
    key("kind"),
    key("name"),
    key("user_id", Text, ForeignKey(users.c.id)),
    Index(None, "user_id"),
)

# A user's token has no `flows`; a service key has the flows granted to it and no user.
tokens = Table(
    "pausegate_tokens",
    metadata,
    key("sha256"),
    required("owner", index=True),
    Column("flows", JsonText),
    required("may_submit_for_users", Boolean),
    Column("signals", JsonText),
    required("created_at", Moment),
    Column("expires_at", Moment),
)
