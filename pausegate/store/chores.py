"""Background work, which outlasts an outage of the store."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from contextlib import asynccontextmanager, suppress
from typing import Any, TypeVar

import tenacity

from pausegate.errors import StoreUnavailable

T = TypeVar("T")


async def poll(take_batch: Callable[[], Awaitable[int]], full: int, idle_seconds: float) -> None:
    """Runs until cancelled, through outages. After a `full` batch the next is taken at once."""
    while True:
        taken = 0
        with suppress(StoreUnavailable):
            taken = await take_batch()
        if taken < full:
            await asyncio.sleep(idle_seconds)


async def through_outages(action: Callable[[], Awaitable[T]]) -> T:
    retrying = tenacity.AsyncRetrying(
        retry=tenacity.retry_if_exception_type(StoreUnavailable), wait=tenacity.wait_fixed(1)
    )
    return await retrying(action)


@asynccontextmanager
async def alongside(*chores: Coroutine[Any, Any, None]) -> AsyncIterator[None]:
    """Run chores for as long as the block. If one fails, the block fails with the same exception."""
    try:
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(chore) for chore in chores]
            yield
            for task in tasks:
                task.cancel()
    except ExceptionGroup as failures:
        first = failures.exceptions[0]
        raise first from first.__cause__
