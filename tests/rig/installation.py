"""Temporal, a database, an API process and a worker, outside pytest."""

import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tests.rig.servers import Postgres, Temporal
from tests.rig.stack import Stack


@contextmanager
def installation(database, **settings):
    with ExitStack() as cleanup:
        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
        cleanup.callback((temporal := Temporal(folder / "temporal").start()).kill)
        postgres, url = None, f"sqlite:///{folder}/pausegate.db"
        if database == "postgres":
            cleanup.callback((postgres := Postgres(syncs=True).start()).remove)
            url = postgres.new_database()
        stack = Stack(folder, url, temporal, **{"PAUSEGATE_ANSWER_SECONDS": 10} | settings).start()
        stack.postgres = postgres
        for process in stack.processes:
            cleanup.callback(process.kill)
        yield stack
