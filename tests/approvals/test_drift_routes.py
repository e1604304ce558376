"""Changes that meet send-backs, loops, reads, maps and restores."""

import pytest

from tests.rig.approving import about_record, edges_of
from tests.rig.flows import (
    approval,
    assign,
    attempt,
    flow,
    graph,
    loop,
    mark,
    node,
    parallel,
    post,
    screen,
    wait,
)
from tests.rig.processes import eventually

rework = node("rework", "approval_revise")


@pytest.fixture
def pay(receiver):
    return post("pay", receiver.url, body="{record.amount}")


def sent(receiver):
    return [call.json for call in receiver.calls]


def approve_all(run):
    """Lets the run go to its end. Returns each stage that was asked, with the amount that it saw."""
    asked = []
    while (now := eventually(lambda: (read := run.read())["status"] != "running" and read))[
        "status"
    ] == "paused":
        if now["waitingFor"][0]["kind"] == "approval":
            request = run.request()
            asked.append((request["flow_node_id"], request["payload"]["amount"]))
            run.vote(request["pending_approvers"][0])
        else:
            run.resume()
        assert len(asked) < 6
    return asked


def send_back(run, user="clerk", **edits):
    request = run.request_path()
    run.vote(user, "revise")
    if edits:
        run.edit(**edits)
    run.api.post("starter", f"{request}/resubmit")


def reading(name, **config):
    return node(
        "read",
        "get_record",
        objectName=name,
        **{"filter": {"id": "{record.id}"}, "outputVariable": "row"} | config,
    )


def test_an_approval_from_before_a_send_back_never_passes_new_values(stack, receiver, pay):
    paths = [
        "start gate amount<=5000?pay",
        "gate amount>5000?second approve:pay",
        "second revise:rework resubmit:gate",
    ]
    run = about_record(
        stack, approval(), approval("second", "controller"), rework, pay, paths=paths, fields={"amount": 6900}
    )
    for edits in ({}, {"amount": 4999}):
        run.vote()
        send_back(run, "controller", **edits)

    assert (approve_all(run), sent(receiver)) == ([("gate", 4999)], [4999])


@pytest.mark.parametrize("back_to", ["gate", "second"])
def test_each_stage_sees_a_correction_once(stack, receiver, pay, back_to):
    paths = ["start gate approve:second approve:pay", f"second revise:rework resubmit:{back_to}"]
    run = about_record(
        stack, approval(maxRevisions=0), approval("second", "controller"), rework, pay, paths=paths
    )
    run.vote()
    send_back(run, "controller", amount=1)

    assert (approve_all(run), sent(receiver)) == ([("gate", 1), ("second", 1)], [1])


def test_every_pass_of_a_loop_of_signers_is_asked_again(stack, receiver, pay):
    signers = loop("each", ["controller", "clerk"], approval("gate", "expression:vars.item"))
    run = about_record(stack, signers, wait(), pay)
    run.vote("controller"), run.vote("clerk")
    run.edit(amount=6900)

    assert (approve_all(run), sent(receiver)) == ([("gate", 6900)] * 2, [6900])


def test_a_line_that_was_paid_is_not_paid_again_when_another_is_put_before_it(stack, receiver):
    lines = loop("each", "{record.lines}", post("pay", receiver.url, body="{item}"), wait())
    run = about_record(stack, approval(), lines, fields={"amount": 1, "lines": ["A", "B"]})
    run.vote()
    run.edit(lines=["new", "A", "B"])

    approve_all(run)

    assert sent(receiver).count("A") == 1


def test_what_the_run_itself_has_written_is_what_is_routed_approved_and_paid(stack, receiver, pay):
    name = stack.declare()
    save = node(
        "save", "update_record", objectName=name, filter={"id": "{record.id}"}, fields={"amount": "{fixed}"}
    )
    paths = ["start ask save gate amount<=5000?pay", "gate amount>5000?second pay"]
    run = about_record(
        stack,
        screen("ask", {"name": "fixed"}),
        save,
        approval(),
        approval("second", "controller"),
        pay,
        paths=paths,
        name=name,
    )
    run.resume(inputs={"fixed": 6900})

    assert (approve_all(run), sent(receiver)) == ([("gate", 6900), ("second", 6900)], [6900])


def test_the_result_of_a_write_that_was_made_from_the_old_values_is_not_sent(stack, receiver):
    draft = node(
        "draft",
        "create_record",
        objectName=stack.declare(),
        fields={"amount": "{amount}"},
        outputVariable="order",
    )
    paths = ["start draft gate approve:pay", "gate revise:rework resubmit:gate"]
    run = about_record(
        stack, draft, approval(), rework, post("pay", receiver.url, body="{order.amount}"), paths=paths
    )

    send_back(run, amount=1)

    assert "'draft' has already written the old values" in run.reaches("failed")["error"]
    assert sent(receiver) == []


def test_a_read_after_the_approval_carries_no_unapproved_value_into_a_write(stack):
    name, payments = stack.declare(), stack.declare()
    make = node("make", "create_record", objectName=payments, fields={"amount": "{row.amount}"})
    run = about_record(stack, approval(), wait(), reading(name), make, name=name)
    run.vote()
    run.edit(amount=6900)

    assert approve_all(run) == [("gate", 6900)]
    assert [record["amount"] for record in stack.api.records(payments)] == [6900]


def test_a_read_after_the_approval_sees_a_field_that_nothing_writes(stack):
    name = stack.declare()
    run = about_record(
        stack, approval(), wait(), reading(name), assign("note", trail="{row.state}"), name=name
    )
    run.vote()
    run.edit(state="shipped")

    assert run.resume().data["output"]["trail"] == "shipped"


@pytest.mark.parametrize("edited", ["in rework", "after the approval"])
def test_a_maps_parent_pays_what_its_item_had_approved_or_nothing(stack, receiver, edited):
    api, name = stack.api, stack.declare()
    path = f"/data/{name}/{api.add(name, amount=6900)}"
    child = api.publish(flow(approval(), rework, edges=edges_of("start gate revise:rework resubmit:gate")))
    rows = reading(name, filter={"amount": {"$gt": 0}}, limit=10)
    between = [] if edited == "in rework" else [wait(), rows | {"id": "again"}]
    each = node("all", "map", collection="{row}", flowName=child, itemObject=name)
    run = api.start(
        flow(rows, each, *between, loop("each", "{row}", post("pay", receiver.url, body="{item.amount}")))
    )
    request = run.request_path()

    run.vote(verb="revise" if edited == "in rework" else "approve")
    run.reaches("paused")
    api.call("starter", "PATCH", path, {"amount": 4200})

    if edited == "in rework":
        api.post("starter", f"{request}/resubmit")
        assert (approve_all(run), sent(receiver)) == ([("gate", 4200)], [4200])
    else:
        assert ("has changed since" in run.resume().error["message"], sent(receiver)) == (True, [])


def test_with_a_subject_no_edit_is_taken_in_without_a_new_round(stack, receiver):
    pay = post("pay", receiver.url, body="{record.iban}")
    gate = approval(subject={"amount": "{record.amount}"})
    run = about_record(
        stack, gate, wait(), pay, paths=["start n>0?gate hold pay"], fields={"amount": 1, "n": 1, "iban": "A"}
    )
    run.vote()
    run.edit(n=2, iban="B")

    assert approve_all(run) == [("gate", 1)]


def test_a_restore_after_an_edit_asks_again_and_then_sends(stack, receiver, pay):
    receiver.script = [400]
    run = about_record(stack, approval(), pay)
    run.vote()
    run.reaches("failed")
    run.edit(amount=6900)

    stack.api.post("admin", f"{run.path}/restore-suspension")

    assert (approve_all(run), sent(receiver)) == ([("gate", 6900)], [4200, 6900])


@pytest.mark.parametrize("value", ["{NOW()}", "{gate.requestId}"])
def test_a_bound_request_may_hold_what_is_computed_from_the_clock_or_the_decision(api, receiver, value):
    pay = post("pay", receiver.url, body={"amount": "{amount}", "ref": "{ref}"})
    run = api.start(
        flow(approval(binds=["pay"]), assign("stamp", ref=value), pay, inputs=["amount"]), {"amount": 1}
    )

    assert approve_all(run) == [("gate", 1)]
    assert sent(receiver)[0]["ref"]


def test_the_status_field_says_approved_only_when_no_branch_has_said_no(stack):
    legal = graph(
        approval("legal", approvalStatusField="state"), mark("no"), edges=edges_of("legal reject:no")
    )
    run = about_record(
        stack,
        node("both", "parallel", branches=[legal, graph(approval("finance", approvalStatusField="state"))]),
    )

    for pause in sorted(run.reaches("paused")["waitingFor"], key=lambda pause: pause["nodeId"], reverse=True):
        verb = "reject" if pause["nodeId"] == "legal" else "approve"
        stack.api.post("clerk", f"/approvals/requests/{pause['requestId']}/{verb}")

    assert run.reaches("completed") and run.record()["state"] == "rejected"


def test_an_edit_that_leads_round_the_approval_leaves_no_pending_status(stack, receiver, pay):
    paths = ["start amount>1000?gate approve:pay", "start amount<=1000?pay"]
    run = about_record(stack, approval(lockRecord=False, approvalStatusField="state"), pay, paths=paths)
    run.edit(amount=10)
    run.vote()

    assert run.reaches("completed") and (run.record()["state"], sent(receiver)) == ("superseded", [10])


@pytest.mark.parametrize("block", ["parallel", "try_catch"])
def test_a_restore_after_an_edit_forgets_every_failure_since_the_pause(stack, receiver, block):
    one, other = (post(name, receiver.url, body={"amount": "{record.amount}"}) for name in ("one", "other"))
    broken = assign("broken", share={"dialect": "cel", "source": "1 / (record.amount - record.amount)"})
    step, calls = (
        (parallel("both", [one], [other]), 2)
        if block == "parallel"
        else (attempt("guard", one, catch=[broken]), 1)
    )
    run, receiver.script = about_record(stack, approval(), step), [400] * calls
    receiver.gate.clear()
    stack.api.abandon("clerk", f"{run.request_path()}/approve")
    eventually(lambda: len(receiver.calls) == calls)
    receiver.gate.set()
    run.reaches("failed")
    run.edit(amount=6900)

    stack.api.post("admin", f"{run.path}/restore-suspension", {})

    assert approve_all(run) == [("gate", 6900)]
    assert (run.read()["status"], sent(receiver)[calls:]) == ("completed", [{"amount": 6900}] * calls)


def test_an_edit_does_not_bring_back_the_answer_that_a_restore_took_back(stack, receiver, pay):
    hold = node(
        "hold", "wait", {"waitEventConfig": {"eventType": "signal", "signalName": "go", "deadline": "PT4S"}}
    )
    steps = (hold, post("early", receiver.url + "/early", body={}), approval(lockRecord=False), pay)
    run = about_record(stack, *steps, paths=["start hold early", "hold timeout:gate pay"])
    receiver.script = [400]
    assert run.resume().refusal == (400, "FLOW_FAILED")
    stack.api.post("admin", f"{run.path}/restore-suspension", {})
    eventually(lambda: run.pause()["nodeId"] == "gate")

    run.edit(amount=6900)

    assert approve_all(run) == [("gate", 4200), ("gate", 6900)]
    assert ([call.path for call in receiver.calls], sent(receiver)[-1]) == (["/early", "/"], 6900)
