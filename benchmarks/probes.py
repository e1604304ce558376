"""Ways to look at a running installation."""

from contextlib import suppress

import httpx
import psutil

from pausegate.console.pages import derived
from pausegate.directory.sessions import open_session
from tests.rig.stack import Stack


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
