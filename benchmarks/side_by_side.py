"""The standard run on Pausegate, on a hand-written workflow and with an activity for each node, in turns."""

import os
import statistics
import time
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable
from functools import partial

import psutil
from temporalio.client import Client

from benchmarks.contenders import AT_ONCE, Arena, arena_of, for_each, standard_flow
from benchmarks.idle import when_idle
from benchmarks.probes import cpu_seconds
from benchmarks.report import Figures, show
from tests.rig.stack import Stack

ROUNDS = 5
A, B, OURS, FLOOR = "A: activity per node", "B: hand-written", "Pausegate", "Floor: nothing stored"
# Each takes a few seconds.
RUNS = {(A, 6): 48, (B, 6): 48, (OURS, 6): 48, (FLOOR, 6): 48, (A, 60): 24, (OURS, 60): 48}


def _cpu_by_part(arena: Arena, name: str) -> Counter[str]:
    stack = arena.stack
    front, worker = (stack.server, stack.worker) if name == OURS else arena.rivals
    return Counter(
        Temporal=cpu_seconds(stack.temporal.pid),
        PostgreSQL=cpu_seconds(stack.postgres.pid),
        front=cpu_seconds(front.pid),
        worker=cpu_seconds(worker.pid),
        client=sum(psutil.Process(os.getpid()).cpu_times()[:2]),
    )


async def _round(arena: Arena, client: Client, name: str, nodes: int, runs: int) -> dict[str, float]:
    play: Callable[[int], Awaitable[str]] = {
        A: partial(arena.rival, "activity-per-node"),
        B: partial(arena.rival, "hand-written"),
        OURS: arena.pausegate,
        FLOOR: partial(arena.rival, "floor"),
    }[name]
    run_ids: list[str] = []

    async def one(_: int) -> None:
        run_ids.append(await play(nodes))

    before, began = _cpu_by_part(arena, name), time.perf_counter()
    await for_each(range(runs), one)
    # The last answer comes before its workflow has closed, and closing is part of the cost.
    await (last := client.get_workflow_handle(run_ids[-1])).result()
    seconds, spent = time.perf_counter() - began, _cpu_by_part(arena, name) - before
    arena.require_paid(runs, nodes)
    each = {part: cpu / runs * 1000 for part, cpu in spent.items()}
    return {
        "rate": runs / seconds,
        "cpu": sum(each.values()),
        "events": len((await last.fetch_history()).events),
    } | each


async def _under_load(arena: Arena, client: Client) -> Figures:
    rounds, waits = defaultdict(list), defaultdict(list)
    for name in (A, B, OURS, FLOOR):
        await _round(arena, client, name, 6, AT_ONCE)
    for number in range(ROUNDS):
        for case, runs in [*RUNS.items()][:: -1 if number % 2 else 1]:
            arena.waits = waits[case]
            rounds[case].append(await _round(arena, client, *case, runs))

    def median(case: tuple[str, int], measure: str = "rate") -> float:
        return statistics.median(each.get(measure, 0) for each in rounds[case])

    rows, parts = [], ("Temporal", "PostgreSQL", "front", "worker", "client")
    for case in RUNS:
        rates, cuts = [each["rate"] for each in rounds[case]], statistics.quantiles(waits[case], n=100)
        speed = f"{median(case):.1f} ({min(rates):.1f} to {max(rates):.1f})"
        rows.append(
            [*case, speed, median(case, "cpu"), median(case, "events"), cuts[49] * 1000, cuts[98] * 1000]
        )
    show(["Side by side", "Logic nodes", "Runs a second", "CPU ms", "Events", "p50 ms", "p99 ms"], rows)
    show(
        ["CPU ms a run", *parts],
        [[name, *(median((name, 6), part) for part in parts)] for name in (A, B, OURS, FLOOR)],
    )
    return {
        "runs_per_second": median((OURS, 6)),
        "vs_activity_per_node": median((OURS, 6)) / median((A, 6)),
        "vs_hand_written": median((OURS, 6)) / median((B, 6)),
        "floor_vs_hand_written": median((FLOOR, 6)) / median((B, 6)),
        "history_events": median((OURS, 6), "events"),
        "vs_activity_per_node_at_60_nodes": median((OURS, 60)) / median((A, 60)),
        "at_60_nodes_vs_6": median((OURS, 60)) / median((OURS, 6)),
    }


async def measure(stack: Stack) -> Figures:
    async with arena_of(stack) as arena:
        for nodes in (6, 60):
            stack.api.publish(standard_flow(nodes, arena.url))
        client = await Client.connect(stack.temporal.address)
        return await _under_load(arena, client) | await when_idle(arena, client)
