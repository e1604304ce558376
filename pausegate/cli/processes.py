"""The long-running processes. Each also runs a relay, and stops cleanly on SIGTERM or Ctrl-C."""

import asyncio
import gc
import logging
import signal
import sys
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

import uvloop

from pausegate.cli.telemetry import start_logging, start_tracing
from pausegate.runs.context import Context, configured_context, require_ready
from pausegate.runs.relay import relay
from pausegate.store.chores import alongside

logger = logging.getLogger("pausegate")


def run_until_stopped(
    main: Callable[[asyncio.Event], Awaitable[None]], service: str, *, is_for_people: bool = False
) -> None:
    async def run() -> None:
        stop, loop = asyncio.Event(), asyncio.get_running_loop()
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: loop.call_soon_threadsafe(stop.set))
        await main(stop)

    start_logging(as_json=not (is_for_people or sys.stderr.isatty()))
    start_tracing(service)
    # Young objects are collected rarely. A workflow that has left the cache goes only in a full collection.
    gc.set_threshold(10_000, 2, 2)
    uvloop.run(run())


def run_api(host: str, port: int) -> None:
    from pausegate.api.server import listen, serve

    async def main(stop: asyncio.Event) -> None:
        async with _production() as context, alongside(relay(context)):
            listener = listen(host, port)
            logger.info("API listening on %s:%d", *listener.getsockname()[:2])
            await serve(context, listener, stop)
        logger.info("API stopped")

    run_until_stopped(main, "pausegate-api")


def run_worker(health_port: int | None) -> None:
    from pausegate.worker.health import serve_health
    from pausegate.worker.process import work

    async def main(stop: asyncio.Event) -> None:
        polling = asyncio.Event()
        async with _production() as context:
            health = [serve_health(health_port, polling)] if health_port else []
            async with alongside(relay(context), *health):
                await work(context, None, polling, stop)

    run_until_stopped(main, "pausegate-worker")


@asynccontextmanager
async def _production() -> AsyncIterator[Context]:
    async with configured_context() as context:
        await require_ready(context)
        yield context
