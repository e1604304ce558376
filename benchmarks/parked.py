"""What runs that are really parked cost an idle worker."""

import asyncio

from benchmarks.contenders import arena_of, for_each
from benchmarks.installation import cpu_seconds, megabytes
from benchmarks.report import Figures, show
from tests.rig.flows import flow, wait
from tests.rig.stack import Stack

SIZES = (2_000, 10_000)
IDLE_SECONDS = 12


async def measure(stack: Stack) -> Figures:
    rows, parked, worker = [], 0, stack.worker.pid
    async with arena_of(stack) as arena:
        path = arena.path(f"/automation/{stack.api.publish(flow(wait()))}/trigger")
        for size in SIZES:
            await for_each(range(parked, size), lambda _: arena.call("starter", path))
            parked = size
            await asyncio.sleep(2)
            before = cpu_seconds(worker)
            await asyncio.sleep(IDLE_SECONDS)
            rows.append([size, megabytes(worker), (cpu_seconds(worker) - before) / IDLE_SECONDS * 100])
    show(["Really parked", "Worker MB", "Idle worker, % of a core"], rows)
    return {"parked_memory_growth": rows[1][1] / rows[0][1], "idle_cpu_percent": rows[1][2]}
