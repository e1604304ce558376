import asyncio
import secrets
from functools import partial

import pytest

from pausegate.directory.roster import Roster, apply_roster
from pausegate.records.contract import Actor, Query
from pausegate.records.declarations import Declarations, apply_declarations
from pausegate.records.sql_store import SqlRecordStore
from pausegate.store import schema
from pausegate.store.database import Database

USERS = [
    {"id": "admin", "roles": ["admin"]},
    {"id": "clerk", "positions": ["finance"], "teams": ["payables"], "departments": ["accounts"]},
    {"id": "outsider"},
]


class Records:
    """One object of a real store, with a transaction for each call."""

    def __init__(self, run, database, name=None, actor=None, open_objects=True):
        self.run, self.database = run, database
        self.name, self.actor = name or f"order_{secrets.token_hex(4)}", actor or Actor("clerk")
        self.store = SqlRecordStore(open_objects)

    def another(self):
        return Records(self.run, self.database)

    def used_by(self, user_id, is_system=False, open_objects=False):
        return Records(self.run, self.database, self.name, Actor(user_id, is_system), open_objects)

    async def in_transaction(self, action, *arguments):
        async with self.database.transaction() as sql:
            return await action(sql, *arguments)

    def transact(self, action, *arguments):
        return self.run(self.in_transaction(action, *arguments))

    def call(self, method, *arguments):
        return self.transact(getattr(self.store, method), self.actor, self.name, *arguments)

    def declare(self, **declaration):
        grants = {"name": self.name, "read": ["everyone"], "write": ["everyone"]}
        self.transact(
            partial(apply_declarations, by="cli:test"),
            Declarations.model_validate({"objects": [grants | declaration]}),
        )

    def add(self, *records):
        async def create_all(sql):
            return [(await self.store.create(sql, self.actor, self.name, each)).record for each in records]

        return self.transact(create_all)

    def find(self, where=None, **query):
        return self.call("find", Query(where or {}, **query))

    def ids(self, where=None, **query):
        return [record["id"] for record in self.find(where, **query)]


@pytest.fixture(scope="module")
def first_object(new_database):
    with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
        database = Database(new_database())
        runner.run(schema.upgrade(database))
        records = Records(runner.run, database)
        records.transact(partial(apply_roster, by="cli:test"), Roster.model_validate({"users": USERS}))
        yield records
        runner.run(database.close())


@pytest.fixture
def orders(first_object):
    return first_object.another()
