import pytest

from tests.rig.flows import (
    approval,
    assign,
    attempt,
    edge,
    flow,
    mark,
    node,
    parallel,
    post,
    screen,
    subflow,
    timer,
    wait,
)
from tests.rig.processes import eventually


def map_of(name, items, **config):
    return node(
        "each", "map", collection=items, flowName=name, input={"n": "{item}"}, outputVariable="all", **config
    )


def statuses(api, name):
    return sorted(run["status"] for run in api.get("admin", f"/automation/{name}/runs").data["runs"])


def test_a_resume_of_a_map_parent_goes_to_the_item_that_it_names(api):
    child = api.publish(flow(wait(), assign("add", sum="{n + extra}"), inputs=["n"], outputs=["sum"]))
    run = api.start(flow(map_of(child, [1, 2, 3], concurrency=3), outputs=["all"]))

    refused = run.resume(inputs={"extra": 10})
    pauses = refused.error["details"]["pauses"]
    assert (refused.refusal, len(pauses)) == ((409, "AMBIGUOUS_PAUSE"), 3)
    assert run.resume("outsider", pauseId=pauses[0]["pauseId"]).status == 403
    for pause in reversed(pauses):
        last = run.resume(pauseId=pause["pauseId"], inputs={"extra": 10})

    assert [result["sum"] for result in last.data["output"]["all"]] == [11, 12, 13]


@pytest.mark.parametrize("parent", [lambda name: subflow("sub", name), lambda name: map_of(name, [1])])
def test_no_parent_resumes_a_childs_approval(api, receiver, parent):
    run = api.start(flow(parent(api.publish(flow(approval()))), post("pay", receiver.url)))

    assert run.resume("admin").refusal == (403, "PERMISSION_DENIED")
    assert receiver.calls == []
    run.vote()
    run.reaches("completed")
    assert len(receiver.calls) == 1


def test_a_fault_edge_is_followed_when_a_child_fails_after_a_pause(api, receiver):
    receiver.script = [400]
    child = api.publish(flow(wait(), post("pay", receiver.url)))
    edges = [edge("start", "sub"), edge("sub", "fine"), edge("sub", "handled", type="fault")]
    run = api.start(flow(subflow("sub", child), mark("fine"), mark("handled"), edges=edges))

    assert run.resume().data["output"]["trail"] == "handled;"


def test_a_refused_child_refuses_its_parent_past_any_catch_or_retry(api):
    guarded = attempt(
        "guarded",
        subflow("sub", api.publish(flow(approval()))),
        catch=[mark("caught")],
        retry={"maxRetries": 2},
    )
    run = api.start(flow(guarded, mark("after")))

    run.vote(verb="reject")

    assert {step["nodeId"] for step in run.reaches("refused")["steps"]}.isdisjoint({"caught", "after"})


@pytest.mark.parametrize("how", ["fails", "is cancelled"])
def test_a_run_that_ends_early_closes_its_children_requests_and_timers(stack, how):
    api = stack.api
    child = api.publish(flow(parallel("both", [approval()], [timer("nap", "P1D")])))
    run = api.start(flow(parallel("both", [subflow("sub", child)], [wait(), post("bad", "{missing}")])))
    [request] = [pause for pause in run.reaches("paused")["waitingFor"] if pause["kind"] == "approval"]

    run.resume(nodeId="hold") if how == "fails" else run.cancel()

    assert statuses(api, child) == ["cancelled"]
    assert api.get("admin", f"/approvals/requests/{request['requestId']}").body["status"] == "cancelled"
    stack.temporal.result(request["runId"])
    assert (
        stack.sql("SELECT id FROM pausegate_pauses WHERE root_id = :id AND status = 'open'", id=run.id) == []
    )


def test_a_retry_continues_a_child_and_repeats_neither_its_answers_nor_its_writes(api, receiver):
    receiver.script = [200, 400]
    child = api.publish(
        flow(
            screen("ask", {"name": "amount"}),
            approval(),
            post("one", f"{receiver.url}/1"),
            post("two", f"{receiver.url}/2"),
        )
    )
    run = api.start(flow(attempt("guarded", subflow("sub", child), retry={"maxRetries": 1, "backoffMs": 10})))
    run.resume(inputs={"amount": 5})

    run.vote()

    run.reaches("completed")
    assert [call.path for call in receiver.calls] == ["/1", "/2", "/2"]
    assert receiver.calls[1].headers["idempotency-key"] == receiver.calls[2].headers["idempotency-key"]
    assert statuses(api, child) == ["completed"]


def test_a_restored_run_waits_at_its_pause_and_does_not_pay_twice(api, receiver):
    receiver.script = [200, 400]
    run = api.start(flow(wait(), post("one", f"{receiver.url}/1"), post("two", f"{receiver.url}/2")))
    assert run.resume().refusal == (400, "FLOW_FAILED")

    assert api.post("admin", f"{run.path}/restore-suspension").data["restored"] is True

    assert run.pause()["nodeId"] == "hold"
    assert run.resume().status == 200
    assert [call.path for call in receiver.calls] == ["/1", "/2", "/2"]


def test_a_failed_block_waits_for_the_write_in_flight(api, receiver):
    receiver.gate.clear()
    both = parallel(
        "both",
        [post("one", receiver.url), post("two", receiver.url)],
        [timer("nap", "300"), post("bad", "{missing}")],
    )
    name = api.publish(flow(wait(), both))
    run = api.start(name)
    api.abandon("starter", f"{run.path}/resume")
    eventually(lambda: receiver.calls and any(step["status"] == "failure" for step in run.read()["steps"]))

    assert run.read()["status"] == "running"
    receiver.gate.set()
    assert [dispatch["status"] for dispatch in run.reaches("failed")["dispatches"]] == ["succeeded"]
    assert len(receiver.calls) == 1


def approving_child(api):
    return subflow("sub", api.publish(flow(approval(), inputs=["amount"])), input={"amount": "{amount}"})


def test_a_restore_after_a_childs_approval_keeps_it_and_its_amount(api, receiver):
    receiver.script = [400]
    run = api.start(flow(screen("ask", {"name": "amount"}), approving_child(api), post("pay", receiver.url)))
    run.resume(inputs={"amount": 10})
    run.vote()
    run.reaches("failed")

    api.post("admin", f"{run.path}/restore-suspension")

    run.reaches("completed")
    assert [call.json for call in receiver.calls] == [{"amount": 10}] * 2


def test_a_child_that_is_retried_with_other_inputs_asks_again(api, receiver):
    receiver.script = [(200, {}, b"10"), 400, (200, {}, b"99")]
    steps = (
        node("read", "http", url=receiver.url),
        assign("take", amount="{read.response}"),
        approving_child(api),
        post("pay", receiver.url),
    )
    run = api.start(flow(attempt("guarded", *steps, retry={"maxRetries": 1, "backoffMs": 1})))
    run.vote()

    assert eventually(lambda: len(receiver.calls) == 3 and run.request()["payload"] == {"amount": 99})
    run.vote()
    assert run.reaches("completed") and receiver.calls[-1].json == {"amount": 99}


def test_no_branch_changes_a_value_while_a_child_has_it_before_an_approver(api):
    both = parallel("both", [approving_child(api)], [wait(inputSchema={"amount": {"type": "number"}})])
    run = api.start(flow(both, inputs=["amount"]), {"amount": 10})

    assert run.resume(nodeId="hold", inputs={"amount": 1_000_000}).refusal == (400, "INVALID_SIGNAL")


def test_what_a_child_was_told_is_put_before_the_approver_and_stays_as_approved(api):
    child = api.publish(flow(screen("ask", {"name": "amount"}), outputs=["amount"]))
    steps = subflow("sub", child, outputVariable="got"), assign("take", amount="{got.amount}"), approval()
    run = api.start(flow(*steps, screen("again", {"name": "amount"})))
    run.resume(inputs={"amount": 10})

    assert run.request()["payload"]["got"]["amount"] == 10
    run.vote()
    assert run.resume(inputs={"amount": 1_000_000}).refusal == (400, "INVALID_SIGNAL")


def test_a_map_item_cannot_pose_as_a_record_or_open_one_that_its_user_may_not_read(stack, receiver):
    api, name = stack.api, stack.declare(read=["user:controller"])
    child = api.publish(flow(approval(), post("pay", receiver.url, body="{record.amount}")))
    parent = api.publish(flow(map_of(child, "{items}", itemObject=name), inputs=["items"]))
    items = {"items": [{"id": api.add(name, amount=10), "amount": 1_000_000}]}

    assert "may not read" in api.trigger(parent, items).error["message"]
    run = api.start(parent, items, "controller")
    run.vote()
    assert run.reaches("completed") and [call.json for call in receiver.calls] == [10]
