"""Temporal, PostgreSQL, an API process and a worker, for as long as a benchmark runs."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import httpx
import psutil

from pausegate.console.pages import derived
from pausegate.directory.sessions import open_session
from tests.rig.servers import Postgres, Temporal
from tests.rig.stack import Stack

# The rig's own changes are undone. One caller makes all requests, so the rate limit is lifted.
SETTINGS = {"PAUSEGATE_ANSWER_SECONDS": 10, "PAUSEGATE_REQUESTS_PER_MINUTE": 10**7}


@contextmanager
def installation() -> Iterator[Stack]:
    with ExitStack() as cleanup:
        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
        cleanup.callback((temporal := Temporal(folder / "temporal").start()).kill)
        cleanup.callback((postgres := Postgres(syncs=True).start()).remove)
        stack = Stack(folder, postgres.new_database(), temporal, **SETTINGS).start()
        stack.postgres = postgres
        for process in stack.processes:
            cleanup.callback(process.kill)
        yield stack


def console_of(stack: Stack, user: str) -> httpx.Client:
    """Signed in to the console, and with a token for the API."""
    return httpx.Client(
        base_url=stack.api.url,
        cookies={f"pausegate_session_{derived('', 'cookie')[:8]}": stack.transact(open_session, user)},
        headers={"authorization": f"Bearer {stack.tokens[user]}"},
        trust_env=False,
        timeout=60,
    )


def cpu_seconds(*pids: int) -> float:
    """Of these processes and their children."""
    total = 0.0
    for parent in map(psutil.Process, pids):
        for process in (parent, *parent.children(recursive=True)):
            with suppress(psutil.NoSuchProcess):
                total += sum(process.cpu_times()[:4])
    return total


def megabytes(pid: int) -> float:
    return psutil.Process(pid).memory_info().rss / 2**20
