"""Serves the API until it is told to stop."""

import asyncio
import socket
from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn

from pausegate.api.app import create_app
from pausegate.errors import SetupError
from pausegate.runs.context import Context


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # the process has other parts to stop, so it handles signals itself


def listen(host: str, port: int) -> socket.socket:
    """Callers can connect from now on; they are answered once `serve` runs."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        raise SetupError(f"Cannot listen on {host}:{port}: {error.strerror}") from None


async def serve(context: Context, listener: socket.socket, stop: asyncio.Event) -> None:
    """On `stop`, takes no new request and answers those under way."""
    grace = int(context.settings.answer_seconds) + 5
    config = uvicorn.Config(
        create_app(context),
        log_config=None,
        access_log=False,
        lifespan="off",
        timeout_graceful_shutdown=grace,
    )
    server = _Server(config)
    async with asyncio.TaskGroup() as tasks:
        notices = tasks.create_task(context.notices.listen())
        serving = tasks.create_task(server.serve([listener]))
        await stop.wait()
        server.should_exit = True
        await serving
        notices.cancel()
