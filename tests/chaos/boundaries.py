"""Kills the process at each commit of a run in turn: just before it, or between it and the next call."""

import asyncio
import itertools

from tests.chaos.clients import Client
from tests.chaos.runbook import operate
from tests.chaos.trial import settle

SETTINGS = {"CHAOS_CHANGES": "dying_at_commits", "PAUSEGATE_WORKFLOW_TASK_SECONDS": 3}


async def kill_at_each_commit(rig, cases):
    """Each case is `before` or `after`, and a shape. Earlier runs recover while the later ones play."""
    playing, operating, reviving = [], asyncio.create_task(operate(rig)), asyncio.create_task(_revive(rig))
    for when, shape in cases:
        for number in itertools.count(1):
            commits = rig.stack.folder / (ref := f"{when}-{number}-{shape}")
            commits.touch()
            playing.append(asyncio.create_task(Client(rig, ref, shape, "plain", is_calm=True).play()))
            async with asyncio.timeout(90):
                while commits.stat().st_size < number and not playing[-1].done():
                    await asyncio.sleep(0.02)
            if commits.stat().st_size < number:
                assert number > 1, "nothing was killed"
                break
    await settle(rig, playing, operating)
    reviving.cancel()


async def _revive(rig):
    while True:
        await asyncio.sleep(0.02)
        for process in (*rig.apis, *rig.workers):
            if process.has_exited:
                rig.faults["kill at a commit"] += 1
                await asyncio.to_thread(process.start)
