import time
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pytest

from tests.rig.approving import about_record
from tests.rig.flows import approval, flow, node, post, subflow
from tests.rig.processes import eventually


def brake(api, target, user="admin"):
    return api.call(user, "PUT", f"/brakes/{target}", {"reason": "Audit"})


@pytest.mark.parametrize("scope", ["all", "flow", "connection"])
def test_a_brake_holds_its_writes_and_no_others_until_it_lifts(api, connect, receiver, scope):
    name = connect(receiver.url)
    child = api.publish(
        flow(node("read", "http", connection=name, url="/read"), post("pay", "/held", connection=name))
    )
    parent = api.publish(flow(subflow("sub", child)))
    target = {"all": "all", "flow": f"flow:{parent}", "connection": f"connection:{name}"}[scope]
    assert [
        brake(api, target, "starter").status,
        brake(api, "flow:mistyped").status,
        brake(api, target).status,
    ] == [403, 404, 200]
    try:
        held, unrelated = api.start(parent), api.start(flow(post("pay", f"{receiver.url}/other")))
        assert (held.pause()["kind"], held.pause()["problem"]) == (
            "held",
            f"The brake on {target} holds it: Audit",
        )
        assert [call.path for call in receiver.calls] == ["/read"] + ["/other"] * (scope != "all")
    finally:
        api.call("admin", "DELETE", f"/brakes/{target}")

    assert held.reaches("completed") and unrelated.reaches("completed")
    assert sorted(call.path for call in receiver.calls) == ["/held", "/other", "/read"]


def test_a_write_that_a_brake_has_held_is_checked_against_its_approval_when_it_goes(stack, receiver):
    run = about_record(stack, approval(), post("pay", receiver.url))
    assert stack.cli("brake", "on", f"flow:{run.flow}", "--reason", "Audit").returncode == 0
    run.vote()
    run.edit(amount=6900)

    assert stack.cli("brake", "off", f"flow:{run.flow}").returncode == 0

    eventually(lambda: run.pause()["kind"] == "approval")
    assert receiver.calls == []
    run.vote()
    assert [call.json for call in receiver.calls] == [{"amount": 6900}]


def test_what_proves_not_to_have_happened_goes_again_with_the_values_approved_since(stack, receiver):
    receiver.script = ["drop"]
    both = node(
        "both",
        "parallel",
        branches=[{"nodes": [post("pay", receiver.url)]}, {"nodes": [approval("other", lockRecord=False)]}],
    )
    run = about_record(stack, both)
    pauses = {pause["kind"]: pause for pause in run.reaches("paused")["waitingFor"]}
    run.edit(amount=6900)
    assert (
        stack.api.post("clerk", f"/approvals/requests/{pauses['approval']['requestId']}/approve").status
        == 409
    )

    stack.api.post(
        "admin",
        f"/dispatches/{pauses['unknown_outcome']['dispatchId']}/resolve",
        {"outcome": "did_not_happen", "reason": "Asked"},
    )

    assert eventually(lambda: receiver.calls[1:])[0].json == {"amount": 6900}


def paying(name, **config):
    return flow(post("pay", "/pay", connection=name, **config), inputs=["amount"])


def test_limits_hold_across_workers(new_stack, receiver):
    stack = new_stack()
    second = stack.new_worker().launch()
    api = stack.start().api
    second.ready()
    limits = {"calls": [{"per": "PT1H", "calls": 5}], "money": [{"per": "P1D", "amount": 100}]}
    for name in limits:
        api.call(
            "admin",
            "PUT",
            f"/connections/{name}",
            {"baseUrl": f"{receiver.url}/{name}", "limits": limits[name]},
        )
    flows = [api.publish(paying(name, amount="{amount}")) for name in limits]

    with ThreadPoolExecutor(12) as pool:
        runs = list(pool.map(lambda name: api.start(name, {"amount": Decimal("33.33")}), flows * 8))

    assert sorted(call.path for call in receiver.calls) == ["/calls/pay"] * 5 + ["/money/pay"] * 3
    assert [run.pause()["waitsForever"] for run in runs if run.first.data.get("status")] == [False] * 8
    assert api.start(flows[1], {"amount": Decimal("0.01")}).read()["status"] == "completed"


def test_a_write_over_the_limit_goes_when_the_period_has_room(api, connect, receiver):
    name = api.publish(
        paying(connect(receiver.url, limits=[{"per": "PT6S", "amount": 100}], amountPath="amount"))
    )
    receiver.script, began = [422], time.monotonic()
    refused, first, second = (api.start(name, {"amount": amount}) for amount in (100, 60, "60"))

    assert (refused.read()["status"], first.read()["status"], len(receiver.calls)) in [
        ("failed", "completed", count) for count in (2, 3)
    ]
    second.reaches("completed")
    assert time.monotonic() - began > 6


def test_an_amount_that_can_never_fit_waits_and_one_that_cannot_be_read_fails(api, connect, receiver):
    name = connect(receiver.url, limits=[{"per": "P1D", "amount": 100}], amountPath="amount")
    large, *unreadable = (
        api.start(paying(name), {"amount": amount}) for amount in (-101, None, "NaN", "a lot")
    )

    assert ("alone is above" in large.pause()["problem"], receiver.calls) == (True, [])
    assert all("limits amounts" in run.first.error["message"] for run in unreadable)
    connect(receiver.url, name, limits=[{"per": "P1D", "amount": 200}], amountPath="amount")
    assert large.reaches("completed")
