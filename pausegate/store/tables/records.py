from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    Table,
    Text,
    UniqueConstraint,
)

from pausegate.store.tables.columns import JsonText, Moment, key, metadata, required, where

# SQLite numbers rows by itself only in a column of type INTEGER.
_Serial = BigInteger().with_variant(Integer, "sqlite")

objects = Table("pausegate_objects", metadata, key("name"), required("declaration", JsonText))

# `body` is the record's JSON as it came in, and `size` its length in bytes.
records = Table(
    "pausegate_records",
    metadata,
    key("serial", _Serial),
    required("object"),
    required("id"),
    required("size", Integer),
    required("body", Text),
    UniqueConstraint("id", "object"),
    Index(None, "object", "serial"),
)

# What filters and sorting read: a row for each field that is not null. See `records/encoding.py`.
record_values = Table(
    "pausegate_record_values",
    metadata,
    key("record", _Serial, ForeignKey(records.c.serial, ondelete="CASCADE")),
    key("field"),
    required("object"),
    required("digest", LargeBinary),
    required("value", LargeBinary),
    Column("folded", LargeBinary),
    required("is_unique", Boolean),
    Index(None, "object", "field", "digest", "record"),
    Index("pausegate_record_values_unique", "digest", "field", "object", unique=True, **where("is_unique")),
)

# Of a record that lives elsewhere: as it was last read, and as its last event found it.
record_copies = Table(
    "pausegate_record_copies",
    metadata,
    key("object"),
    key("id"),
    Column("body", JsonText),
    required("read_from", Moment),
    Column("reported", JsonText),
)

record_events = Table(
    "pausegate_record_events",
    metadata,
    key("object"),
    key("id"),
    required("fingerprint"),
    required("created_at", Moment),
)
