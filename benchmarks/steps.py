"""How long one step takes on an idle installation, through each interface, with small and large inputs."""

import argparse
import statistics
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from typing import Any

from benchmarks.installation import installation
from pausegate.client import Client
from pausegate.testing import FlowRun
from tests.rig.flows import approval, flow, node, post, wait
from tests.rig.receiver import Receiver
from tests.rig.stack import Stack
from tests.rig.team import Team, working_team

ROUNDS = 20
LINE_COUNTS = (1, 2_000)


def one_round(stack: Stack, team: Team, flows: dict[str, Any], lines: list[Any], timed: Callable) -> None:
    params, names = {"lines": lines}, {kind: definition["name"] for kind, definition in flows.items()}
    with (
        Client(stack.api.url, stack.tokens["starter"]) as starter,
        Client(stack.api.url, stack.tokens["clerk"]) as clerk,
    ):
        run_id = timed("start, until its wait", starter.start, names["gated"], params).run_id
        [pause] = timed("resume, until its approval", starter.resume, names["gated"], run_id).waiting_for
        timed("read the request", clerk.request, pause.request_id)
        assert timed("approve, write, finish", clerk.act, pause.request_id, "approve").finalized
        assert (
            timed("a run that calls an activity", starter.start, names["calling"], params).status
            == "completed"
        )
    ask = partial(team.ask, "flow", name=names["empty"], params=params)
    assert timed("run_flow from a workflow", lambda: team.wait(ask().result()))["status"] == "completed"
    assert timed("pausegate runs show", stack.remote, "runs", "show", run_id).returncode == 0
    in_memory = partial(FlowRun, flows["gated"], params, stubs={"pay": {}})
    assert (
        timed("FlowRun, start to finish", lambda: in_memory().resume("hold").decide("gate")).status
        == "completed"
    )


def measure(stack: Stack, team: Team, flows: dict[str, Any], count: int) -> dict[str, float]:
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--database", choices=["sqlite", "postgres"], default="sqlite")
    with (
        installation(parser.parse_args().database) as stack,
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
        small, large = (measure(stack, team, flows, count) for count in LINE_COUNTS)
    for step in small:
        print(f"{step:30} {small[step] * 1000:7.1f} ms {large[step] * 1000:7.1f} ms")


if __name__ == "__main__":
    main()
