"""Working through rows as they fall due."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

from pausegate.errors import StoreUnavailable


async def poll(take_batch: Callable[[], Awaitable[int]], full: int, idle_seconds: float) -> None:
    """Runs until cancelled, through outages. After a `full` batch the next is taken at once."""
    while True:
        taken = 0
        with suppress(StoreUnavailable):
            taken = await take_batch()
        if taken < full:
            await asyncio.sleep(idle_seconds)
