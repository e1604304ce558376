"""The checker can fail: each guarantee's mechanism is broken in turn, and it says so."""

import asyncio
import copy
import shutil

import pytest
from temporalio.client import WorkflowHistory

from tests.chaos import faults
from tests.chaos.checker import violations_in
from tests.chaos.clients import Client
from tests.chaos.evidence import collect
from tests.chaos.rig import running
from tests.chaos.runbook import operate
from tests.chaos.trial import settle
from tests.rig.servers import Postgres


@pytest.fixture(scope="session")
def own_postgres():
    if not shutil.which("initdb"):
        pytest.skip("needs PostgreSQL's server programs on PATH")
    yield (server := Postgres().start())
    server.remove()


async def until(condition):
    async with asyncio.timeout(30):
        while not condition():
            await asyncio.sleep(0.05)


async def republish_and_reset(rig, client):
    await rig.publish()
    await faults.inflict(rig, faults.reset_workflows)


async def forge(rig, client):
    await faults.inflict(rig, faults.forge_signals)
    await until(lambda: rig.banks.artefacts)


async def lose_the_signal(rig, client):
    """The API's own attempt to tell Temporal fails, so only a relay can."""
    rig.cables[1].server.close()
    rig.cables[1].cut()
    rig.calls.use([rig.apis[1].client.url])


async def drop_the_answer(rig, client):
    rig.banks.habits.append("commit and drop")
    client.may_go.set()
    await until(lambda: rig.banks.artefacts)


async def read_during_an_outage(rig, client):
    rig.postgres.crash()
    client.story.reads.append(await rig.calls.once("operator", "GET", client.story.path))
    rig.postgres.start()


async def nothing(rig, client):
    pass


async def judged(folder, postgres, temporal, change, shapes, harm):
    is_stuck = change == "no_relay"
    async with running(folder, postgres, temporal, 1, 1 + is_stuck, CHAOS_CHANGES=change) as rig:
        clients = [Client(rig, f"order-{shape}", shape, "keyed", is_calm=True) for shape in shapes]
        clients[0].may_go.clear()
        playing, operating = (
            [asyncio.create_task(each.play()) for each in clients],
            asyncio.create_task(operate(rig)),
        )
        await until(lambda: clients[0].story.waits)
        await harm(rig, clients[0])
        clients[0].may_go.set()
        await settle(rig, playing, operating, 8 if change in ("no_relay", "trusted_signals") else 60)
        return await collect(rig)


@pytest.mark.parametrize(
    ("change", "shape", "harm", "rule"),
    [
        ("latest_revision", "signal", republish_and_reset, "comes back as it was"),
        ("no_claim", "signal", nothing, "ends once"),
        ("trusted_signals", "family", forge, "approved first"),
        ("no_relay", "signal", lose_the_signal, "nothing lost"),
        ("fresh_keys", "signal", drop_the_answer, "no duplicate"),
        ("no_drift_check", "record", nothing, "as approved"),
        ("outage_as_missing", "signal", read_during_an_outage, "never 404"),
    ],
)
async def test_a_broken_mechanism_is_caught(tmp_path, own_postgres, temporal, change, shape, harm, rule):
    evidence = await judged(tmp_path, own_postgres, temporal, change, [shape], harm)

    assert rule in {violation.rule for violation in await violations_in(evidence)}


async def test_evidence_that_is_changed_breaks_the_other_rules(tmp_path, own_postgres, temporal):
    sound = await judged(tmp_path, own_postgres, temporal, "", ["record", "signal"], drop_the_answer)
    assert await violations_in(sound) == []
    run_id, evidence = sound.stories[0].run_id, copy.deepcopy(sound)

    evidence.audit[run_id] += [evidence.audit[run_id][0] | {"action": "escalate"}] * 2
    evidence.runs[run_id]["status"] = "paused"
    evidence.repairs[run_id] = "it failed"
    evidence.stories[0].votes.clear()
    evidence.stories[0].edits.append((10**7, 0))
    evidence.stories[1].resumes.clear()
    evidence.histories[0] = WorkflowHistory.from_json(
        run_id, sound.histories[0].to_json().replace('"pausegate.dispatch"', '"other"')
    )

    broken = {violation.rule for violation in await violations_in(evidence)}
    assert broken == {"escalates once", "finished or listed", "replays", "receipt verifies"} | {
        "comes back as it was",
        "approved first",
        "nothing lost",
        "ends once",
    }
