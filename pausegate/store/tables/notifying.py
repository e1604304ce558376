from sqlalchemy import BigInteger, Boolean, Column, ForeignKey, Index, Integer, Table, Text

from pausegate.store.tables.columns import JsonText, Moment, key, metadata, required

notifications = Table(
    "pausegate_notifications",
    metadata,
    key("id"),
    required("recipients", JsonText),
    required("topic"),
    required("title"),
    required("message"),
    Column("action_url", Text),
    Column("severity", Text),
    Column("payload", JsonText),
    Column("source_object", Text),
    Column("source_id", Text),
    Column("actor_id", Text),
    required("created_at", Moment, index=True),
)

# One recipient's copy. It repeats the topic, so that an index serves every filter of the inbox.
user_inbox = Table(
    "pausegate_user_inbox",
    metadata,
    key("number", BigInteger().with_variant(Integer, "sqlite")),
    required("user_id"),
    required("notification_id", Text, ForeignKey(notifications.c.id)),
    required("topic"),
    required("read", Boolean),
    Index(None, "notification_id", "user_id", unique=True),
    Index(None, "user_id", "read", "number"),
    Index(None, "user_id", "topic", "read", "number"),
)

# A mail to one user, or a webhook call, that is still to be made.
outbox = Table(
    "pausegate_outbox",
    metadata,
    key("id"),
    required("notification_id", Text, ForeignKey(notifications.c.id), index=True),
    required("channel"),
    Column("user_id", Text),
    required("attempts", Integer),
    required("due_at", Moment),
    Column("problem", Text),
    Index(None, "channel", "due_at"),
)
