"""Five kinds of receiver, three moments of death, with and without a lookup; then a reset in Temporal."""

import asyncio
import itertools

from sqlalchemy import select

from pausegate.store.tables import runs
from tests.rig.flows import flow, post, wait
from tests.rig.processes import eventually

# Each with what a careful author would declare about it.
RECEIVERS = {
    "honours keys": ({"remembers": 3600}, {"window": "PT1H"}),
    "forgets keys": ({"remembers": 3}, {"window": "PT3S"}),
    "ignores keys": ({}, {}),
    "drops the reply": ({"answers": "never"}, {}),
    "trickles": ({"answers": "slowly"}, {}),
}
MOMENTS = {"before the send": "before", "after the send": "after", "before the record": "after"}


def test_a_killed_worker_leaves_one_artefact_or_a_parked_run_that_says_why(new_stack, new_bank):
    stack = new_stack().start()
    api, cases = stack.api, {}
    for receiver, moment, looks in itertools.product(RECEIVERS, MOMENTS, [False, True]):
        habits, declared = RECEIVERS[receiver]
        bank = new_bank(stalls=MOMENTS[moment], **habits)
        lookup = {
            "lookup": {"url": bank.url + "?ref={$idempotencyKey}", "idPath": "found.0.id", "settle": "PT0.5S"}
        }
        pay = post(
            "pay",
            bank.url,
            body={"ref": "{$idempotencyKey}"},
            timeoutMs=12_000,
            idempotency=declared | (lookup if looks else {}),
        )
        cases[receiver, moment, looks] = bank, api.start(flow(wait("first", "pay"), pay, wait("last")))

    async def signal_all(client):
        await asyncio.gather(*(client.get_workflow_handle(run.id).signal("pay") for _, run in cases.values()))

    async def kill_while_nothing_can_be_recorded(sql):
        await sql.execute(select(runs.c.id).with_for_update())
        for (receiver, moment, _), (bank, _) in cases.items():
            if moment == "before the record":
                bank.gate.set()
                assert receiver == "trickles" or bank.answered.wait(5)
        await asyncio.sleep(0.3)
        stack.worker.kill()

    stack.temporal.call(signal_all)
    assert all(bank.stalled.wait(30) for bank, _ in cases.values())
    stack.transact(kill_while_nothing_can_be_recorded)
    for bank, _ in cases.values():
        bank.gate.set()
    stack.worker.start()

    def outcomes():
        statuses = stack.sql("SELECT run_id, status FROM pausegate_dispatches")
        return all(status in ("succeeded", "unknown") for _, status in statuses) and dict(statuses)

    before = eventually(outcomes, 90)
    for _, run in cases.values():
        run.reaches("paused")
        stack.temporal.reset(run.id, task=1)

    for case, (bank, run) in cases.items():
        (receiver, moment, looks), pause = case, run.pause()
        if looks or receiver == "honours keys":
            assert run.resume().status == 200
            assert (len(bank.payments), run.read()["dispatches"][0]["downstreamId"]) == (1, "pay-1"), case
        else:
            assert (pause["kind"], "worker stopped" in pause["problem"]) == ("unknown_outcome", True), case
            assert (len(bank.posts), len(bank.payments)) == (1, moment != "before the send"), case
        assert len(set(bank.posts)) == 1, case
    assert outcomes() == before


def test_a_reset_while_the_write_is_in_flight_sends_nothing_more(stack, new_bank):
    bank = new_bank(stalls="after")
    run = stack.api.start(flow(wait(), post("pay", bank.url)))
    stack.temporal.signal(run.id, "go")
    assert bank.stalled.wait(30)

    stack.temporal.reset(run.id)
    assert run.pause()["kind"] == "unknown_outcome"
    bank.gate.set()

    assert run.reaches("completed") and len(bank.posts) == 1
