"""One run for each kind of pause: how to park it, and how to finish it. Add cases; never change one."""

import asyncio

from pausegate.runs.context import open_context
from pausegate.runs.door import end_custom_pause
from pausegate.settings import read_settings
from tests.rig.approving import edges_of
from tests.rig.flows import (
    approval,
    attempt,
    flow,
    loop,
    mark,
    node,
    on_record,
    parallel,
    post,
    screen,
    subflow,
    timer,
    wait,
)

SETTINGS = {"PAUSEGATE_SETUP": "tests.rig.host:NODES_ONLY", "PAUSEGATE_ENCRYPTION_KEYS": "A" * 43 + "="}
SECRET = "the bank's token"


def pay(name):
    return post("pay", f"/{name}", connection="bank", body={"amount": "{amount}"})


def flows():
    reworked = edges_of("start gate approve:pay", "gate revise:rework resubmit:gate")
    limited = parallel("both", [wait()], [mark("beside")]) | {"timeoutMs": 60_000}
    nodes = {
        "signal": [wait(), pay("signal")],
        "timer": [timer("nap", "P40Y"), pay("timer")],
        "screen": [screen("ask", {"name": "amount", "type": "number"}, waitForInput=True), pay("screen")],
        "approval": [
            approval("gate", "clerk", "controller", behavior="unanimous", binds=["pay"]),
            pay("approval"),
        ],
        "record": [on_record("invoice"), approval(lockRecord=False), pay("record")],
        "revision": [approval(), node("rework", "approval_revise"), pay("revision")],
        "unknown_outcome": [pay("unknown_outcome")],
        "held": [pay("held")],
        "custom": [node("reserve", "reserve", sku="A1"), pay("custom")],
        "backoff": [attempt("twice", pay("backoff"), retry={"maxRetries": 1, "backoffMs": 60_000})],
        "time_limit": [limited, pay("time_limit")],
        "child": [loop("each", "{items}", subflow("call", "signal", input={"amount": "{amount}"}))],
        "early_signal": [wait("first", "one"), wait("second", "two"), pay("early_signal")],
        "large": [wait(), pay("large")],
        "failed": [approval(), pay("failed")],
    }
    edges = {
        "revision": reworked,
        "time_limit": [*edges_of("start both"), {**edges_of("both pay")[0], "type": "fault"}],
    }
    defaults = {"child": {"items": [1]}, "large": {"text": "x" * 40_000}}
    return [
        flow(*nodes[name], name=name, edges=edges.get(name), inputs=["amount"], defaults=defaults.get(name))
        for name in nodes
    ]


def connect(api, receiver, token=SECRET):
    api.call(
        "admin",
        "PUT",
        "/connections/bank",
        {"baseUrl": receiver.url, "auth": {"type": "bearer", "token": token}},
    )


def park(stack, receiver):
    api, runs = stack.api, {}
    connect(api, receiver)
    stack.declare(name="invoice")
    names = [api.publish(each) for each in flows()]
    api.call("admin", "PUT", "/brakes/flow:held", {"reason": "Month end"})
    api.add("invoice", id="first", amount=7)
    for name in names:
        receiver.script = {"unknown_outcome": [500], "backoff": [422], "failed": [422]}.get(name, [])
        runs[name] = api.paused_run(name) if name == "record" else api.start(name, {"amount": 7})
    runs["failed"].vote()
    runs["approval"].vote()
    runs["revision"].vote(verb="revise")
    api.post("starter", "/automation/signals/two", {"runId": runs["early_signal"].id})
    return runs


def finish(stack, runs):
    api = stack.api
    for name in ("signal", "large", "child", "early_signal"):
        runs[name].resume()
    runs["timer"].resume("admin")
    runs["screen"].resume(inputs={"amount": 7})
    runs["approval"].vote("controller")
    api.call(
        "starter",
        "PATCH",
        "/data/invoice/first",
        {"note": "Edited, so that its old answers are gone through again"},
    )
    assert runs["record"].vote().refusal == (409, "PAYLOAD_CHANGED")
    runs["record"].vote()
    [returned] = api.get("starter", "/approvals/requests", status="returned").data
    api.post("starter", f"/approvals/requests/{returned['id']}/resubmit")
    runs["revision"].vote()
    settled = {"outcome": "happened", "downstreamId": "1", "reason": "On the statement"}
    api.post("operator", f"/dispatches/{runs['unknown_outcome'].pause()['dispatchId']}/resolve", settled)
    api.call("operator", "DELETE", "/brakes/flow:held")
    api.post("operator", "/operations/retry", {"runIds": [runs["failed"].id], "reason": "Mended"})
    asyncio.run(_end_custom_pause(stack, runs["custom"].pause()["pauseId"]))


async def _end_custom_pause(stack, pause_id):
    settings = read_settings(database_url=stack.database_url, task_queue=stack.task_queue)
    async with open_context(settings, stack.temporal.address) as context:
        await end_custom_pause(context, pause_id, {}, "warehouse")
