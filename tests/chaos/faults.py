"""The faults. Each leaves things as it found them, and returns False if it found nothing to harm."""

import asyncio
import signal
from contextlib import suppress

from temporalio.common import RawValue
from temporalio.service import RPCError

from pausegate.runs.turns import EVENT_SIGNAL
from tests.chaos.banks import HABITS
from tests.rig.servers import reset

# Longer than a workflow task, a heartbeat and an open transaction may take.
FROZEN_SECONDS = (12, 23)


async def _restart(rig, process, stop, chance):
    async with rig.locks[process]:
        await asyncio.to_thread(stop)
        await asyncio.sleep(chance.uniform(0, 1))
        await asyncio.to_thread(process.start)


async def kill_api(rig, chance):
    await _restart(rig, api := chance.choice(rig.apis), api.kill, chance)


async def kill_worker(rig, chance):
    await _restart(rig, worker := chance.choice(rig.workers), worker.kill, chance)


async def crash_postgres(rig, chance):
    await _restart(rig, rig.postgres, chance.choice([rig.postgres.crash, rig.postgres.kill]), chance)


async def kill_temporal(rig, chance):
    await _restart(rig, rig.temporal, rig.temporal.kill, chance)


async def freeze_worker(rig, chance):
    async with rig.locks[worker := chance.choice(rig.workers)]:
        worker.send(signal.SIGSTOP)
        await asyncio.sleep(chance.uniform(*FROZEN_SECONDS))
        worker.send(signal.SIGCONT)


async def upgrade_workers(rig, chance):
    """One by one, to the changed interpreter or back from it."""
    for worker in rig.workers:
        worker.environment["CHAOS_CHANGES"] = (
            "" if worker.environment.get("CHAOS_CHANGES") else "next_release"
        )
        await _restart(rig, worker, worker.stop, chance)


async def cut_connections(rig, chance):
    chance.choice(rig.cables).cut()


async def upset_receivers(rig, chance):
    rig.banks.forget_keys()
    rig.banks.habits += chance.choices(HABITS, k=6)


async def stop_receivers(rig, chance):
    async with rig.locks[rig.banks]:
        rig.banks.stop()
        await asyncio.sleep(chance.uniform(0.5, 3))
        await rig.banks.start()


async def republish(rig, chance):
    await rig.publish()


def _on_some_runs(harm):
    """Mostly on those under way, and sometimes on one that is over."""

    async def fault(rig, chance):
        known = [story for story in rig.stories if story.run_id]
        live, has_hit = [story for story in known if not story.is_told], False
        for story in chance.sample(live, min(len(live), 4)) + chance.sample(known, min(len(known), 1)):
            run_id = chance.choice([story.run_id, *(pause["runId"] for pause in story.waits)])
            with suppress(RPCError, IndexError, TimeoutError):
                await asyncio.wait_for(harm(rig, rig.client.get_workflow_handle(run_id), story, chance), 10)
                has_hit = True
        return has_hit

    fault.__name__ = harm.__name__
    return fault


@_on_some_runs
async def reset_workflows(rig, handle, story, chance):
    await reset(rig.client, handle.id, chance.choice)


@_on_some_runs
async def terminate_workflows(rig, handle, story, chance):
    story.was_terminated = True
    await handle.terminate()


@_on_some_runs
async def forge_signals(rig, handle, story, chance):
    for pause in story.waits:
        inputs = {"inputs": {f"{pause['nodeId']}_by": "forged"}}
        for kind, data in (("decision", {"decision": "approve", "requestId": "forged"}), ("resume", inputs))[
            pause["kind"] != "approval" :
        ]:
            await handle.signal(
                EVENT_SIGNAL,
                {
                    "id": f"evt_{chance.getrandbits(40)}",
                    "kind": kind,
                    "target": pause["pauseId"],
                    "data": data,
                },
            )
        if pause["kind"] != "signal":
            await handle.signal(pause["nodeId"], inputs)
    await handle.signal(EVENT_SIGNAL, chance.choice([None, "\0", [], {"kind": "cancel"}]))


@_on_some_runs
async def replay_signals(rig, handle, story, chance):
    for event in (await handle.fetch_history()).events:
        if (sent := event.workflow_execution_signaled_event_attributes).signal_name:
            await handle.signal(sent.signal_name, args=list(map(RawValue, sent.input.payloads)))


# How often each comes, among 40.
WEIGHTS = {
    kill_api: 4,
    kill_worker: 4,
    crash_postgres: 2,
    kill_temporal: 1,
    freeze_worker: 1,
    upgrade_workers: 1,
    cut_connections: 5,
    upset_receivers: 6,
    stop_receivers: 1,
    republish: 2,
    reset_workflows: 4,
    terminate_workflows: 3,
    forge_signals: 4,
    replay_signals: 2,
}


def schedule(chance, count):
    """Every kind comes once before any comes again."""
    usual = [fault for fault, weight in WEIGHTS.items() for _ in range(weight)]
    plan = chance.sample(list(WEIGHTS), len(WEIGHTS))
    while len(plan) < count:
        plan += chance.sample(usual, len(usual))
    return plan[:count]


async def inflict(rig, fault, *purpose):
    chance = rig.chance("fault", *purpose)
    while await fault(rig, chance) is False:
        await asyncio.sleep(1)
    rig.faults[fault.__name__] += 1
