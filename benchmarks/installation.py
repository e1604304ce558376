"""A Temporal server, a database, an API process and a worker, for as long as a benchmark runs."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tests.rig.servers import Postgres, Temporal
from tests.rig.stack import Stack


@contextmanager
def installation(database: str, **settings: object) -> Iterator[Stack]:
    with ExitStack() as cleanup:
        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
        temporal = Temporal(folder / "temporal").start()
        cleanup.callback(temporal.kill)
        url = f"sqlite:///{folder}/pausegate.db"
        if database == "postgres":
            postgres = Postgres().start()
            cleanup.callback(postgres.remove)
            url = postgres.new_database()
        stack = Stack(folder, url, temporal, **{"PAUSEGATE_ANSWER_SECONDS": 10} | settings).start()
        for process in stack.processes:
            cleanup.callback(process.kill)
        yield stack
