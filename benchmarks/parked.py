"""What runs that are really parked cost an idle worker."""

import asyncio

from benchmarks.contenders import arena_of, for_each
from benchmarks.probes import cpu_seconds, megabytes
from benchmarks.report import Figures, show
from pausegate.cli.embedded_temporal import DATABASE
from tests.rig.flows import flow, wait
from tests.rig.stack import Stack

SIZES = (1_000, 2_500, 5_000, 10_000)
IDLE_SECONDS = 8


def _stored_bytes(stack: Stack) -> tuple[int, int]:
    [(in_sql,)] = stack.sql("SELECT pg_database_size(current_database())")
    return in_sql, (stack.folder / "temporal" / DATABASE).stat().st_size


async def measure(stack: Stack) -> Figures:
    rows, parked, peak, worker = [], 0, 0.0, stack.worker.pid
    async with arena_of(stack) as arena:
        path = arena.path(f"/automation/{stack.api.publish(flow(wait()))}/trigger")

        async def park(_: int) -> None:
            nonlocal peak
            await arena.call("starter", path)
            peak = max(peak, megabytes(worker))

        for size in SIZES:
            await for_each(range(parked, size), park)
            parked = size
            await asyncio.sleep(2)
            before = cpu_seconds(worker)
            await asyncio.sleep(IDLE_SECONDS)
            idle = (cpu_seconds(worker) - before) / IDLE_SECONDS * 100
            rows.append([size, peak, idle, *(each / 2**20 for each in _stored_bytes(stack))])
    show(
        ["Really parked", "Worker's peak MB", "Idle worker, % of a core", "PostgreSQL MB", "Temporal MB"],
        rows,
    )
    return {"parked_memory_growth": rows[-1][1] / rows[1][1], "idle_cpu_percent": rows[-1][2]}
