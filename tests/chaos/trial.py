"""Plays a workload, with faults spread over it, and waits for what is left once they stop."""

import asyncio

from tests.chaos import faults
from tests.chaos.clients import Client
from tests.chaos.flows import SHAPES
from tests.chaos.runbook import operate

AT_ONCE = 60
CALM_SECONDS = 120


async def play(rig, runs, fault_count, report=lambda line: None):
    chance, plan = rig.chance("workload"), faults.schedule(rig.chance("faults"), fault_count)
    moments = sorted(chance.uniform(min(AT_ONCE // 2, runs - 1), runs - 1) for _ in plan)
    slots, playing, harming = asyncio.Semaphore(AT_ONCE), [], []
    operating = asyncio.create_task(operate(rig))
    for number in range(runs):
        try:
            await asyncio.wait_for(slots.acquire(), CALM_SECONDS)
        except TimeoutError:
            break  # all that are under way are stuck, which the checker will say
        playing.append(asyncio.create_task(Client(rig, f"order-{number}", chance.choice(SHAPES)).play()))
        playing[-1].add_done_callback(lambda _: slots.release())
        while len(harming) < len(plan) and moments[len(harming)] <= number:
            harming.append(asyncio.create_task(faults.inflict(rig, plan[len(harming)], len(harming))))
        # Else a queue of faults would be left for an idle system.
        while sum(not each.done() for each in harming) > 4:
            await asyncio.sleep(0.1)
        if number % 100 == 99:
            report(f"{number + 1} runs started, {rig.faults.total()} faults over")
    await asyncio.gather(*harming)
    await settle(rig, playing, operating)


async def settle(rig, playing, operating, seconds=CALM_SECONDS):
    rig.banks.habits.clear()
    done, stuck = await asyncio.wait(playing, timeout=seconds)
    for task in (*stuck, operating):
        task.cancel()
    for task in done:
        task.result()
