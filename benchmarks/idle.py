"""How long a decision takes to reach the next rest on an idle system, beside the least that it could."""

import asyncio
import statistics
import time
from collections.abc import Awaitable
from itertools import pairwise

import asyncpg
from temporalio.client import Client

from benchmarks.contenders import Arena
from benchmarks.report import Figures, show
from benchmarks.rivals.front import QUEUE, Rests
from tests.rig.flows import approval, flow, wait

ROUNDS = 40
BARE, BEHIND_HTTP, OURS = "A bare signal and one local activity", "The same behind HTTP", "A decision"


async def _legs(client: Client, workflow_id: str, sending: Awaitable[object]) -> list[float]:
    """In ms: the whole, and its three parts by the times in the history."""
    await asyncio.sleep(0.05)
    began = time.time_ns()
    await sending
    ended = time.time_ns()
    await asyncio.sleep(0.05)
    events = (await client.get_workflow_handle(workflow_id).fetch_history()).events
    signalled, started = (
        [event for event in events if event.HasField(f"{kind}_event_attributes")][
            -1
        ].event_time.ToNanoseconds()
        for kind in ("workflow_execution_signaled", "workflow_task_started")
    )
    return [
        (last - first) / 1e6
        for first, last in [(began, ended), *pairwise([began, signalled, started, ended])]
    ]


async def when_idle(arena: Arena, client: Client) -> Figures:
    name = arena.stack.api.publish(flow(approval(), wait()))
    await (rests := Rests()).listen(listener := await asyncpg.connect(arena.rivals_database))
    bare, fronted = [
        await client.start_workflow("bare", id=each, task_queue=QUEUE) for each in ("bare", "fronted")
    ]
    legs: dict[str, list[list[float]]] = {BARE: [], BEHIND_HTTP: [], OURS: []}
    for _ in range(ROUNDS):
        run = await arena.call("starter", arena.path(f"/automation/{name}/trigger"))
        approve = arena.path(f"/approvals/requests/{run['waitingFor'][0]['requestId']}/approve")
        legs[OURS].append(await _legs(client, run["runId"], arena.call("clerk", approve)))
        legs[BARE].append(
            await _legs(client, bare.id, rests.after(bare.id, bare.signal("tell", args=["", ""])))
        )
        tell = f"{arena.rivals_url}/runs/{fronted.id}/tell"
        legs[BEHIND_HTTP].append(await _legs(client, fronted.id, arena.call("clerk", tell)))
    await listener.close()
    medians = {way: list(map(statistics.median, zip(*each, strict=True))) for way, each in legs.items()}
    show(
        ["Idle, to the next rest", "ms", "Until the signal", "Until a worker has it", "Until the answer"],
        [[way, *each] for way, each in medians.items()],
    )
    return {"idle_decision_vs_bare_signal": medians[OURS][0] / medians[BARE][0]}
