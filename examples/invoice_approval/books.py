"""The team's own tables. `python books.py add|set|payments …` stands in for its back office."""

import sqlite3
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager

TABLES = """
CREATE TABLE IF NOT EXISTS invoices (id INTEGER PRIMARY KEY, title TEXT, cents INTEGER, status TEXT);
CREATE TABLE IF NOT EXISTS payments (id INTEGER PRIMARY KEY, key TEXT UNIQUE, invoice INTEGER, cents INTEGER);
"""


@contextmanager
def books() -> Iterator[sqlite3.Connection]:
    with closing(sqlite3.connect("books.db")) as connection, connection:
        connection.executescript(TABLES)
        yield connection


if __name__ == "__main__":
    with books() as connection:
        match sys.argv[1:]:
            case ["add", invoice, title, cents]:
                connection.execute("INSERT INTO invoices VALUES (?, ?, ?, 'open')", (invoice, title, cents))
            case ["set", invoice, "cents" | "status" as column, value]:
                connection.execute(f"UPDATE invoices SET {column} = ? WHERE id = ?", (value, invoice))
            case ["payments"]:
                for row in connection.execute("SELECT invoice, cents FROM payments"):
                    print("invoice {}: {} cents".format(*row))
            case _:
                sys.exit(__doc__)
