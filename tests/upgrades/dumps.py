"""A database as JSON, by the tables that it has itself, so that one fixture fits SQLite and PostgreSQL."""

import base64
from datetime import UTC, datetime

from alembic import command
from sqlalchemy import DateTime, LargeBinary, MetaData, func, select, text

from pausegate.store import schema


def _tables(connection):
    metadata = MetaData()
    metadata.reflect(connection)
    return [table for table in metadata.sorted_tables if table.name != schema.VERSION_TABLE]


def dump(connection):
    def written(value):
        if isinstance(value, datetime):
            return value.replace(tzinfo=value.tzinfo or UTC).isoformat()
        return base64.b64encode(value).decode() if isinstance(value, bytes) else value

    return {
        "revision": connection.scalar(text(f"SELECT version_num FROM {schema.VERSION_TABLE}")),
        "tables": {
            table.name: [
                {name: written(value) for name, value in row.items()}
                for row in connection.execute(select(table)).mappings()
            ]
            for table in _tables(connection)
        },
    }


def load(connection, dumped):
    def read(column, value):
        if value is not None and isinstance(column.type, DateTime):
            return datetime.fromisoformat(value)
        return (
            base64.b64decode(value) if value is not None and isinstance(column.type, LargeBinary) else value
        )

    command.upgrade(schema.alembic_config(connection), dumped["revision"])
    connection.execute(text("DELETE FROM pausegate_installation"))
    tables = _tables(connection)
    assert {table.name for table in tables} == dumped["tables"].keys(), (
        "a released migration has been changed"
    )
    for table in tables:
        if rows := [
            {column.name: read(column, row[column.name]) for column in table.c}
            for row in dumped["tables"][table.name]
        ]:
            connection.execute(table.insert(), rows)
            if connection.dialect.name == "postgresql" and (serial := table.autoincrement_column) is not None:
                connection.execute(
                    select(
                        func.setval(func.pg_get_serial_sequence(table.name, serial.name), func.max(serial))
                    )
                )
