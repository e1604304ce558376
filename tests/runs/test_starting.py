from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

from tests.rig.flows import assign, flow, mark, node, post, wait


def runs_of(api, name):
    return api.get("admin", f"/automation/{name}/runs").data["runs"]


def test_a_repeated_trigger_starts_one_run_and_gets_the_first_answer(api):
    name = api.publish(flow(wait(), inputs=["n"]))

    with ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(lambda _: api.trigger(name, {"n": 1}, key="k"), range(8)))

    assert all(reply.status == 200 and reply.body == replies[0].body for reply in replies)
    assert api.trigger(name, {"n": 2}, key="k").refusal == (422, "IDEMPOTENCY_KEY_REUSED")
    api.call("admin", "DELETE", f"/automation/{name}")
    assert api.trigger(name, {"n": 1}, key="k").body == replies[0].body
    assert len(runs_of(api, name)) == 1


def test_a_repeated_trigger_of_a_run_that_failed_gets_the_same_failure(api, receiver):
    receiver.script = [422]
    name = api.publish(flow(post("pay", receiver.url)))

    first, second = api.trigger(name, key="k"), api.trigger(name, key="k")

    assert first.refusal == (400, "FLOW_FAILED")
    assert second.body == first.body
    assert len(receiver.calls) == 1


def test_a_false_start_condition_records_nothing_and_a_broken_one_fails_the_run(api):
    name = api.publish(flow(node("start", "start", condition="n > 5"), mark("ran"), inputs=["n"]))

    assert api.trigger(name, {"n": 1}).data["output"] == {"skipped": True, "reason": "condition_not_met"}
    assert runs_of(api, name) == []
    assert "start condition" in api.trigger(name).error["message"]
    assert api.trigger(name, {"n": 6}).data["output"] == {"trail": "ran;"}


def test_a_key_starts_only_the_flows_granted_to_it(stack):
    granted, other = stack.api.publish(flow()), stack.api.publish(flow())
    key = stack.add_key("portal", granted)

    assert stack.api.trigger(granted, user=key).status == 200
    assert stack.api.trigger(other, user=key).refusal == (403, "PERMISSION_DENIED")
    assert stack.api.get(key, "/automation").data["flows"] == [granted]
    assert runs_of(stack.api, granted)[0]["trigger"]["userId"] == "key:portal"


def test_the_flat_trigger_route_passes_a_record_id_under_both_names(api):
    name = api.publish(
        flow(inputs=["recordId", "salesOrderId", "n"], outputs=["recordId", "salesOrderId", "n"])
    )

    reply = api.post(
        "starter", f"/automation/trigger/{name}", {"recordId": "7", "objectName": "sales_order", "n": 1}
    )

    assert reply.data["output"] == {"recordId": "7", "salesOrderId": "7", "n": 1, "trail": ""}


def test_money_and_long_ids_come_back_and_go_out_as_they_came_in(api, receiver):
    amounts = [Decimal("19.99"), 2**63 - 1, Decimal("12345678901234567.89"), Decimal("10.50")]
    steps = wait(), assign("add", tenths="{0.1 + 0.2}"), post("pay", receiver.url)
    run = api.start(flow(*steps, inputs=["amount"], outputs=["amount", "tenths"]), {"amount": amounts})

    assert run.read()["variables"]["amount"] == amounts
    assert run.resume().data["output"] == {"amount": amounts, "tenths": Decimal("0.3"), "trail": ""}
    assert receiver.calls[0].body == b'{"amount":[19.99,9223372036854775807,12345678901234567.89,10.50]}'


def test_an_end_that_refuses_is_not_a_success(api):
    run = api.start(
        flow(node("no", "end", outcome="refused", message="Too much: {n}"), inputs=["n"]), {"n": 9}
    )

    assert (run.first.data["success"], run.first.data["status"]) == (False, "refused")
    assert (run.read()["status"], run.read()["error"]) == ("refused", "Too much: 9")


def test_a_number_with_two_spellings_does_not_hold_up_its_run(api):
    name = api.publish(flow(inputs=["n"], outputs=["n"]))

    assert api.post("starter", f"/automation/{name}/trigger", b'{"n": -0e0}').data["output"]["n"] == 0
