"""What is sent after an approval is what was approved."""

from decimal import Decimal

import pytest

from tests.rig.approving import about_record, edges_of, trail_of
from tests.rig.flows import (
    approval,
    assign,
    attempt,
    flow,
    loop,
    mark,
    node,
    on_record,
    parallel,
    post,
    subflow,
    timer,
    wait,
)
from tests.rig.processes import eventually

CHANGED = (409, "PAYLOAD_CHANGED")
rework = node("rework", "approval_revise")


def unlocked(node_id="gate", *approvers, **config):
    return approval(node_id, *approvers, lockRecord=False, **config)


@pytest.fixture
def pay(receiver):
    return post("pay", receiver.url, body="{record.amount}")


def paid(run, receiver):
    run.reaches("completed")
    return [call.json for call in receiver.calls]


def asks(run, node_id, amount):
    request = run.request()
    assert (request["flow_node_id"], request["payload"]["amount"]) == (node_id, amount)
    return request


def test_an_edit_before_the_click_supersedes_the_request_and_its_votes(stack, receiver, pay):
    run = about_record(stack, unlocked("gate", "position:finance", behavior="unanimous"), pay)
    first = run.request_path()
    run.vote("controller")
    run.edit(amount=6900)

    refused = run.vote("clerk")

    second = asks(run, "gate", 6900)
    assert (refused.refusal, refused.error["details"]["newRequestId"]) == (CHANGED, second["id"])
    assert stack.api.get("admin", first).body["status"] == "superseded"
    assert stack.api.post("clerk", f"{first}/approve").refusal == CHANGED
    assert (second["round"], second["pending_approvers"]) == (2, ["clerk", "controller"])
    assert second["changes"] == [{"field": "amount", "from": 4200, "to": 6900}]
    assert receiver.calls == []
    run.vote("clerk"), run.vote("controller")
    assert paid(run, receiver) == [6900]


THRESHOLDS = {
    "before the first stage": [
        "start amount<=5000?small hold pay",
        "start amount>5000?gate approve:second hold",
    ],
    "after the first stage": ["start gate amount<=5000?hold pay", "gate amount>5000?second hold"],
}


@pytest.mark.parametrize("paths", THRESHOLDS.values(), ids=THRESHOLDS)
@pytest.mark.parametrize("when", ["before the click", "after the click"])
def test_an_amount_that_crosses_the_threshold_gets_the_second_signature(stack, receiver, pay, paths, when):
    stages = unlocked("small"), unlocked("gate"), unlocked("second", "controller")
    run = about_record(stack, *stages, wait(), pay, paths=paths)
    if when == "before the click":
        run.edit(amount=6900)
        assert run.vote().refusal == CHANGED
    else:
        run.vote()
        run.edit(amount=6900)
        run.resume()

    asks(run, "gate", 6900)
    run.vote()
    asks(run, "second", 6900)
    assert receiver.calls == []
    run.vote("controller")
    if when == "before the click":
        run.resume()
    assert paid(run, receiver) == [6900]


def test_a_corrected_amount_is_what_every_way_of_reading_it_pays(stack, receiver):
    name = stack.declare()
    read = node("read", "get_record", objectName=name, filter={"id": "{record.id}"}, outputVariable="row")
    doubled = node(
        "twice", "script", function="double", inputs={"amount": "{amount}"}, outputVariable="twice"
    )
    lines = loop("each", "{record.lines}", assign("add", sum="{sum + item}"))
    body = ["{record.amount}", "{amount}", "{total}", "{row.amount}", "{twice}", "{sum}"]
    nodes = (
        assign("tax", total="{record.amount * 1.2}"),
        read,
        doubled,
        lines,
        approval(),
        rework,
        post("pay", receiver.url, body=body),
    )
    paths = ["start tax read twice each gate approve:pay", "gate revise:rework resubmit:gate"]
    run = about_record(
        stack,
        *nodes,
        paths=paths,
        name=name,
        fields={"amount": 6900, "lines": [6000, 900]},
        defaults={"sum": 0},
    )
    returned = run.request_path()
    run.vote(verb="revise")
    run.edit(amount=4200, lines=[4000, 200])

    assert stack.api.post("starter", f"{returned}/resubmit").body["resumed"] is True

    assert asks(run, "gate", 4200)["round"] == 2
    run.vote()
    assert paid(run, receiver) == [[4200, 4200, 5040, 4200, 8400, 4200]]


def test_an_edit_before_the_request_opens_is_what_is_approved_and_paid(stack, receiver, pay):
    run = about_record(stack, wait(), approval(), pay)
    run.edit(amount=Decimal("19.99"))
    run.resume()

    assert "round" not in asks(run, "gate", Decimal("19.99"))
    run.vote()
    assert run.reaches("completed") and receiver.calls[0].body == b"19.99"


def test_a_change_at_dispatch_repeats_no_write_no_wait_and_no_failed_call(stack, receiver, pay):
    receiver.script = [400]
    first = attempt(
        "first", post("one", f"{receiver.url}/one"), catch=[post("spare", f"{receiver.url}/spare")]
    )
    run = about_record(stack, approval(), first, timer("nap", "P1D"), pay)
    run.vote()
    run.edit(amount=6900)
    run.resume("admin")
    held = run.read()["dispatches"][-1]

    asks(run, "gate", 6900)
    run.vote()

    assert paid(run, receiver)[-1] == 6900
    assert [call.path for call in receiver.calls] == ["/one", "/spare", "/"]
    assert receiver.calls[-1].headers["idempotency-key"] == held["key"]


def test_a_rejection_of_the_changed_values_takes_the_reject_edge(stack, receiver, pay):
    run = about_record(
        stack, approval(), wait(), pay, mark("no"), paths=["start gate approve:hold pay", "gate reject:no"]
    )
    run.vote()
    run.edit(amount=6900)
    run.resume()

    run.vote(verb="reject")

    assert (paid(run, receiver), run.read()["output"]["trail"]) == ([], "no;")


def test_a_route_that_has_written_something_fails_closed_and_names_the_condition(stack, receiver, pay):
    deposit = post("deposit", receiver.url, body="deposit")
    paths = ["start amount<=5000?deposit gate pay", "start amount>5000?second pay"]
    run = about_record(stack, deposit, unlocked(), approval("second"), pay, paths=paths)
    request = run.request_path()
    run.edit(amount=6900)

    assert stack.api.post("clerk", f"{request}/approve").refusal == CHANGED

    assert "edge 'start-deposit" in run.reaches("failed")["error"]
    assert [call.json for call in receiver.calls] == ["deposit"]
    assert stack.api.post("admin", f"{run.path}/restore-suspension").status == 409


@pytest.mark.parametrize("change", ["edit", "delete"])
def test_nothing_is_sent_when_the_node_says_to_fail_or_the_record_is_gone(stack, receiver, pay, change):
    run = about_record(stack, approval(onChange="fail" if change == "edit" else "ask_again"), wait(), pay)
    run.vote()
    run.edit(amount=6900) if change == "edit" else stack.api.call("starter", "DELETE", run.record_path)

    assert ("changed" if change == "edit" else "deleted") in run.resume().error["message"]
    assert receiver.calls == []


def test_deleting_the_record_closes_its_request(stack):
    run = about_record(stack, unlocked())
    request = run.request_path()

    stack.api.call("starter", "DELETE", run.record_path)

    assert "deleted" in run.reaches("failed")["error"]
    assert stack.api.get("admin", request).body["status"] == "cancelled"


def stamping_flow(stack, name, field):
    stamp = node(
        "stamp",
        "update_record",
        objectName=name,
        filter={"id": "{record.id}"},
        fields={field: 6900 if field == "amount" else "{NOW()}"},
    )
    start = on_record(
        name,
        "record-after-update",
        condition="has(record.state) && (!has(previous.state) || record.state != previous.state)",
    )
    return stack.api.publish(flow(start, stamp, runAs="system"))


def test_the_runs_own_writes_and_the_stamps_that_they_cause_are_no_change(stack, receiver, pay):
    name = stack.declare()
    stamper = stamping_flow(stack, name, "changed_at")
    own = node(
        "own", "update_record", objectName=name, filter={"id": "{record.id}"}, fields={"stage": "paying"}
    )
    run = about_record(stack, approval(approvalStatusField="state"), own, wait(), pay, name=name)
    eventually(lambda: stack.api.runs(stamper, status="completed"))

    assert run.vote().status == 200
    eventually(lambda: len(stack.api.runs(stamper, status="completed")) == 2)
    run.edit(amount=4200)
    run.resume()

    assert paid(run, receiver) == [4200]


def test_another_flows_write_is_a_change_where_the_payment_reads_that_field(stack, pay):
    name = stack.declare()
    stamper = stamping_flow(stack, name, "amount")
    run = about_record(stack, approval(approvalStatusField="state"), pay, name=name)
    eventually(lambda: stack.api.runs(stamper, status="completed"))

    assert run.vote().refusal == CHANGED
    asks(run, "gate", 6900)


def test_finance_and_legal_approve_one_record_in_parallel_and_both_see_an_edit(stack, receiver, pay):
    both = parallel(
        "both",
        [approval("finance", approvalStatusField="state")],
        [unlocked("legal", "controller", approvalStatusField="state")],
    )
    run = about_record(stack, both, pay)

    def vote(node_id, user):
        [pause] = [pause for pause in run.reaches("paused")["waitingFor"] if pause["nodeId"] == node_id]
        return stack.api.post(user, f"/approvals/requests/{pause['requestId']}/approve")

    assert vote("finance", "clerk").status == 200
    assert run.record()["state"] == "pending"
    run.edit(amount=6900)
    assert vote("legal", "controller").refusal == CHANGED
    assert [vote("legal", "controller").status, len(receiver.calls), vote("finance", "clerk").status] == [
        200,
        0,
        200,
    ]
    assert (paid(run, receiver), run.record()["state"]) == ([6900], "approved")


@pytest.mark.parametrize("child_does", ["approval", "payment"])
def test_an_edit_reaches_across_parent_and_child(stack, receiver, pay, child_does):
    child = subflow(
        "sub", stack.api.publish(flow(approval()) if child_does == "approval" else flow(wait(), pay))
    )
    run = about_record(stack, *([child, wait(), pay] if child_does == "approval" else [approval(), child]))
    run.vote()
    run.reaches("paused")
    run.edit(amount=6900)
    run.resume()

    asks(run, "gate", 6900)
    assert receiver.calls == []
    run.vote()
    assert paid(run, receiver) == [6900]


def test_a_parent_pays_the_amount_to_which_its_child_had_the_record_corrected(stack, receiver, pay):
    child = flow(approval(), rework, edges=edges_of("start gate revise:rework resubmit:gate"))
    run = about_record(stack, subflow("sub", stack.api.publish(child)), pay, fields={"amount": 6900})
    returned = run.request_path()
    run.vote(verb="revise")
    run.edit(amount=4200)
    stack.api.post("starter", f"{returned}/resubmit")

    asks(run, "gate", 4200)
    run.vote()
    assert paid(run, receiver) == [4200]


def test_a_subject_replaces_the_snapshot_and_only_its_fields_count(stack, receiver, pay):
    run = about_record(stack, unlocked(subject={"amount": "{record.amount}", "on": "{NOW()}"}), wait(), pay)
    assert run.request()["payload"].keys() == {"amount", "on"}
    run.edit(note="harmless")
    assert run.vote().status == 200

    run.edit(amount=6900)
    run.resume()

    asks(run, "gate", 6900)
    run.vote()
    assert paid(run, receiver) == [6900]


def test_a_bound_request_is_shown_and_asks_again_when_it_comes_out_differently(api, receiver):
    body = {"amount": "{amount}", "at": "{NOW()}", "ref": "{gate.requestId}"}
    steps = (
        approval(binds=["pay"]),
        assign("fee", amount="{amount + 5}"),
        post("pay", receiver.url, body=body),
    )
    run = api.start(flow(*steps, inputs=["amount"]), {"amount": 100})
    assert run.request()["payload"]["$requests"]["pay"]["body"]["amount"] == 100

    run.vote()

    again = run.request()
    assert (again["changes"], receiver.calls) == (
        [{"field": "$requests.pay.body.amount", "from": 100, "to": 105}],
        [],
    )
    run.vote()
    assert [(sent["amount"], sent["ref"]) for sent in paid(run, receiver)] == [(105, again["id"])]


def test_with_binds_only_the_bound_writes_are_checked(stack, receiver, pay):
    run = about_record(stack, approval(binds=["pay"]), wait(), post("log", receiver.url, body="log"), pay)
    run.vote()
    run.edit(amount=6900)
    run.resume()

    asks(run, "gate", 6900)
    assert [call.json for call in receiver.calls] == ["log"]


def test_a_vote_on_a_stale_hash_is_refused_and_changes_nothing(stack):
    run = about_record(stack, approval())
    request = run.request()

    assert run.vote(payloadHash="0" * 64).refusal == CHANGED
    assert run.vote(payloadHash=request["payload_hash"]).body["request"]["id"] == request["id"]


def test_rounds_for_changes_keep_the_deadline_and_count_against_max_revisions(stack):
    run = about_record(stack, unlocked(maxRevisions=1, expiresAfter="P3D"))
    first = run.request()
    run.edit(amount=1)
    run.vote()
    assert run.request()["expires_at"] == first["expires_at"]

    run.edit(amount=2)
    assert run.vote().refusal == CHANGED

    run.reaches("refused")
    last = stack.api.get("admin", "/approvals/requests", recordId=first["record_id"]).data[0]
    assert trail_of(stack.api, f"/approvals/requests/{last['id']}") == [
        ("submit", "starter"),
        ("reject", None),
    ]
