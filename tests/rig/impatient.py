"""As PAUSEGATE_SETUP, it gives the first three searches of a process almost no time."""

from itertools import chain, repeat

from pausegate.records import sql_store
from pausegate.setup import Setup
from pausegate.store.time_limit import execute_within

SETUP = Setup()
_seconds = chain(repeat(0.01, 3), repeat(sql_store.SEARCH_SECONDS))
sql_store.execute_within = lambda sql, query, _: execute_within(sql, query, next(_seconds))
