"""Kills the process at each commit of a run in turn: just before it, or between it and the next call."""

import asyncio
import itertools

from tests.chaos.clients import Client
from tests.chaos.runbook import operate
from tests.chaos.trial import settle

SETTINGS = {"CHAOS_CHANGES": "dying_at_commits", "PAUSEGATE_WORKFLOW_TASK_SECONDS": 3}


async def kill_at_each_commit(rig, cases):
    """Each case is `before` or `after`, and a shape. Earlier runs recover while the later ones play."""
    playing, operating = [], asyncio.create_task(operate(rig))
    for when, shape in cases:
        for number in itertools.count(1):
            playing.append(
                task := asyncio.create_task(
                    Client(rig, f"{when}-{number}-{shape}", shape, "plain", is_calm=True).play()
                )
            )
            while (
                not (dead := [each for each in (*rig.apis, *rig.workers) if each.has_exited])
                and not task.done()
            ):
                await asyncio.sleep(0.02)
            if not dead:
                break
            await asyncio.to_thread(dead[0].start)
            rig.faults[f"kill {when} a commit"] += 1
    await settle(rig, playing, operating)
