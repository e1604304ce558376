"""How long one step takes on an idle installation, through each interface, with small and large inputs."""

import statistics
import subprocess
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from typing import Any

from benchmarks.probes import console_of
from benchmarks.report import Figures, show
from pausegate.client import Client
from pausegate.testing import FlowRun
from tests.rig.flows import approval, flow, node, post, wait
from tests.rig.processes import clean_environment, pausegate_command
from tests.rig.receiver import Receiver
from tests.rig.stack import Stack
from tests.rig.team import Team, working_team

ROUNDS = 9
LINE_COUNTS = (1, 2_000)


def show_run(stack: Stack, run_id: str) -> int:
    environment = clean_environment(PAUSEGATE_URL=stack.api.url, PAUSEGATE_TOKEN=stack.tokens["admin"])
    return subprocess.call(
        pausegate_command("runs", "show", run_id), env=environment, stdout=subprocess.DEVNULL
    )


def one_round(stack: Stack, team: Team, flows: dict[str, Any], lines: list[Any], timed: Callable) -> None:
    params, names = {"lines": lines}, {kind: definition["name"] for kind, definition in flows.items()}
    with (
        Client(stack.api.url, stack.tokens["starter"]) as starter,
        Client(stack.api.url, stack.tokens["clerk"]) as clerk,
        console_of(stack, "admin") as console,
    ):
        run_id = timed("start, until its wait", starter.start, names["gated"], params).run_id
        [pause] = timed("resume, until its approval", starter.resume, names["gated"], run_id).waiting_for
        timed("read the request", clerk.request, pause.request_id)
        assert timed("console: the request", console.get, f"/approvals/{pause.request_id}").is_success
        assert timed("console: the run", console.get, f"/runs/{run_id}").is_success
        assert timed("approve, write, finish", clerk.act, pause.request_id, "approve").finalized
        receipt = f"/api/v1/automation/{names['gated']}/runs/{run_id}/evidence"
        assert timed("the signed receipt", console.get, receipt).is_success
        assert (
            timed("a run that calls an activity", starter.start, names["calling"], params).status
            == "completed"
        )
    ask = partial(team.ask, "flow", name=names["empty"], params=params)
    assert timed("run_flow from a workflow", lambda: team.wait(ask().result()))["status"] == "completed"
    assert timed("pausegate runs show", show_run, stack, run_id) == 0
    in_memory = partial(FlowRun, flows["gated"], params, stubs={"pay": {}})
    assert (
        timed("FlowRun, start to finish", lambda: in_memory().resume("hold").decide("gate")).status
        == "completed"
    )


def medians(stack: Stack, team: Team, flows: dict[str, Any], count: int) -> dict[str, float]:
    seconds: dict[str, list[float]] = {}

    def timed(step: str, action: Callable, *arguments: Any) -> Any:
        began = time.perf_counter()
        result = action(*arguments)
        seconds.setdefault(step, []).append(time.perf_counter() - began)
        return result

    lines = [{"sku": f"item-{number}", "quantity": number, "cents": 1999} for number in range(count)]
    for _ in range(ROUNDS):
        one_round(stack, team, flows, lines, timed)
    return {step: statistics.median(each) for step, each in seconds.items()}


def measure(stack: Stack) -> Figures:
    with (
        working_team(stack) as team,
        closing(Receiver()) as receiver,
    ):
        call = node(
            "pay",
            "temporal_activity",
            name="pay",
            taskQueue=team.queue,
            input={"ref": "1", "lines": "{lines}"},
        )
        nodes = {
            "gated": [wait(), approval(), post("pay", receiver.url, body={"lines": "{lines}"})],
            "calling": [call],
            "empty": [node("done", "end")],
        }
        flows = {kind: flow(*each, inputs=["lines"]) for kind, each in nodes.items()}
        stack.add_key("workflows", *map(stack.api.publish, flows.values()))
        small, large = (medians(stack, team, flows, count) for count in LINE_COUNTS)
    heads = ["One step", *(f"ms with {count:,}" for count in LINE_COUNTS)]
    show(heads, [[step, small[step] * 1000, large[step] * 1000] for step in small])
    return {}
