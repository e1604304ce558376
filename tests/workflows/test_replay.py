"""Histories in `histories/` were recorded by earlier code. They must replay for good: add, never replace.

To add those of the scenarios below: `PAUSEGATE_RECORD_HISTORIES=1 pytest tests/workflows/test_replay.py`.
"""

import asyncio
import json
import os
from pathlib import Path

import pytest
from temporalio.client import WorkflowHistory
from temporalio.worker import Replayer
from temporalio.workflow import NondeterminismError

from pausegate.worker.process import workflow_runner
from pausegate.workflows.run import RunWorkflow
from tests.rig.flows import approval, edge, flow, mark, post, screen, timer, wait
from tests.rig.histories import anonymous
from tests.rig.processes import eventually

HISTORIES = Path(__file__).with_name("histories")


def replay(history):
    asyncio.run(Replayer(workflows=[RunWorkflow], workflow_runner=workflow_runner()).replay_workflow(history))


def approved_payment(stack, receiver):
    run = stack.api.start(
        flow(wait(), approval(), post("pay", receiver.url), inputs=["amount"]), {"amount": 42}
    )
    run.resume()
    run.vote()
    return run


def timers_fired_and_cut_short(stack, receiver):
    run = stack.api.start(flow(timer("short", "100"), timer("long", "P1D"), screen("ask", waitForInput=True)))
    eventually(lambda: run.pause()["nodeId"] == "long")
    run.resume("admin")
    run.resume()
    return run


def raw_and_forged_signals(stack, receiver):
    run = stack.api.start(flow(wait(), mark("after")))
    stack.temporal.signal(
        run.id, "pausegate.event", {"id": "evt_1", "kind": "resume", "target": run.pause()["pauseId"]}
    )
    stack.temporal.signal(run.id, "go", {"n": 1})
    return run


def unknown_outcome_then_cancel(stack, receiver):
    receiver.script = [500]
    edges = [edge("start", "pay"), edge("start", "nap")]
    run = stack.api.start(flow(post("pay", receiver.url), timer("nap", "P1D"), edges=edges))
    run.cancel()
    return run


@pytest.mark.parametrize(
    "scenario",
    [approved_payment, timers_fired_and_cut_short, raw_and_forged_signals, unknown_outcome_then_cancel],
)
def test_a_fresh_history_replays(stack, receiver, scenario):
    run = scenario(stack, receiver)
    stack.temporal.result(run.id)
    history = stack.temporal.history(run.id)

    replay(history)

    path = HISTORIES / f"{scenario.__name__}.json"
    if os.environ.get("PAUSEGATE_RECORD_HISTORIES") and not path.exists():
        path.write_text(json.dumps(anonymous(history.to_json_dict())) + "\n")


@pytest.mark.parametrize("path", sorted(HISTORIES.glob("*.json")), ids=lambda path: path.stem)
def test_a_stored_history_replays(path):
    replay(WorkflowHistory.from_json("run_stored", path.read_text()))


def test_a_history_that_the_workflow_would_not_produce_does_not_replay():
    recorded = (HISTORIES / "approved_payment.json").read_text()

    with pytest.raises(NondeterminismError):
        replay(WorkflowHistory.from_json("run_stored", recorded.replace('"pausegate.dispatch"', '"other"')))
