"""The long-running processes. Each also runs a relay, and stops cleanly on SIGTERM or Ctrl-C."""

import asyncio
import logging
import signal
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from contextlib import asynccontextmanager, suppress
from typing import Any

from pausegate.cli.administration import read_settings
from pausegate.errors import StoreUnavailable
from pausegate.notifications.outbox import deliver_notifications
from pausegate.runs.context import Context, open_context
from pausegate.runs.relay import relay
from pausegate.store import schema

logger = logging.getLogger("pausegate")


def run_until_stopped(main: Callable[[asyncio.Event], Awaitable[None]]) -> None:
    async def run() -> None:
        stop, loop = asyncio.Event(), asyncio.get_running_loop()
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: loop.call_soon_threadsafe(stop.set))
        await main(stop)

    logging.basicConfig(format="%(asctime)s %(levelname)s %(name)s: %(message)s")
    logger.setLevel(logging.INFO)
    asyncio.run(run())


@asynccontextmanager
async def alongside(*chores: Coroutine[Any, Any, None]) -> AsyncIterator[None]:
    """Run chores for as long as the block. If one fails, so does the block."""
    async with asyncio.TaskGroup() as group:
        tasks = [group.create_task(chore) for chore in chores]
        yield
        for task in tasks:
            task.cancel()


def run_api(host: str, port: int) -> None:
    from pausegate.api.server import listen, serve

    async def main(stop: asyncio.Event) -> None:
        async with _production() as context, alongside(relay(context)):
            listener = listen(host, port)
            logger.info("API listening on %s:%d", *listener.getsockname()[:2])
            await serve(context, listener, stop)
        logger.info("API stopped")

    run_until_stopped(main)


def run_worker(health_port: int | None, functions_name: str | None) -> None:
    from pausegate.cli.functions import load_functions
    from pausegate.worker.health import serve_health
    from pausegate.worker.process import work

    functions = load_functions(functions_name)

    async def main(stop: asyncio.Event) -> None:
        polling = asyncio.Event()
        async with _production() as context:
            health = [serve_health(health_port, polling)] if health_port else []
            outbox = deliver_notifications(context.settings, context.database, context.directory)
            async with alongside(relay(context), outbox, *health):
                await work(context, None, functions, polling, stop)

    run_until_stopped(main)


@asynccontextmanager
async def _production() -> AsyncIterator[Context]:
    async with open_context(read_settings()) as context:
        with suppress(StoreUnavailable):  # an outage passes, and the process has to be there when it does
            await schema.require_current(context.database)
        yield context
