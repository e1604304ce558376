from sqlalchemy import BigInteger, Boolean, Column, ForeignKey, Index, Table, Text

from pausegate.store.tables.columns import JsonText, Moment, key, metadata, required, where

users = Table(
    "pausegate_users",
    metadata,
    key("id"),
    required("name"),
    Column("email", Text),
    Column("manager", Text),
    required("active", Boolean),
    # Given to this user alone, each as `position:finance` or `role:admin`.
    required("places", JsonText),
    # With those of their groups.
    required("roles", JsonText),
    # `directory`, `oidc` or `scim`.
    required("source"),
    Column("external_id", Text, unique=True),
    Column("scim", JsonText),
    # SCIM's `userName`, folded. It can change, and `id` cannot.
    Column("scim_name", Text, unique=True),
    # When the OIDC token was issued that their groups were taken from.
    Column("groups_as_of", BigInteger),
    # Set by a change, until the pending approval seats have followed it.
    Column("unsettled_since", Moment),
    Index(None, "unsettled_since", **where("unsettled_since IS NOT NULL")),
)

# Worked out from `users.places` and `group_places`, for active users.
memberships = Table(
    "pausegate_memberships",
    metadata,
    key("kind"),
    key("name"),
    key("user_id", Text, ForeignKey(users.c.id)),
    Index(None, "user_id"),
)

# What the members of an identity provider's group get.
group_places = Table("pausegate_group_places", metadata, key("name"), required("places", JsonText))

group_members = Table(
    "pausegate_group_members",
    metadata,
    key("name"),
    key("user_id", Text, ForeignKey(users.c.id)),
    Index(None, "user_id"),
)

scim_groups = Table(
    "pausegate_scim_groups",
    metadata,
    key("id"),
    required("name"),
    required("scim_name", unique=True),
    required("scim", JsonText),
)

# Only a service's key has `grants`.
tokens = Table(
    "pausegate_tokens",
    metadata,
    key("sha256"),
    required("owner", index=True),
    Column("grants", JsonText),
    required("created_at", Moment),
    Column("expires_at", Moment),
)

sessions = Table(
    "pausegate_sessions",
    metadata,
    key("sha256"),
    required("user_id", Text, ForeignKey(users.c.id), index=True),
    required("kind"),
    required("expires_at", Moment),
)

# One row. It tells this installation from others on the same Temporal, or with the same receivers.
installation = Table("pausegate_installation", metadata, key("id"))
