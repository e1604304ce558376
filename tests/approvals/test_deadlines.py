from datetime import datetime, timedelta

import pytest

from tests.rig.approving import about_record, gated, trail_of
from tests.rig.flows import approval, edge, flow, mark
from tests.rig.processes import eventually

SOON = 0.0002  # hours: 0.72 s


def escalating(action, *approvers, hours=SOON, **escalation):
    return gated(
        *approvers, escalation={"enabled": True, "timeoutHours": hours, "action": action, **escalation}
    )


def request_of(run):
    return f"/approvals/requests/{run.first.data['waitingFor'][0]['requestId']}"


def actions(run):
    return [action for action, _ in trail_of(run.api, request_of(run))]


@pytest.mark.parametrize(
    ("action", "verb", "trail"), [("auto_approve", "approve", "yes;"), ("auto_reject", "reject", "no;")]
)
def test_a_deadline_decides_after_its_escalate_row(api, action, verb, trail):
    run = api.start(escalating(action))

    assert run.first.data["waitingFor"][0]["waitsForever"] is False
    assert run.reaches("completed")["output"]["trail"] == trail
    assert trail_of(api, request_of(run)) == [("submit", "starter"), ("escalate", None), (verb, None)]


@pytest.mark.parametrize(
    ("to", "heirs"),
    [("finance", ["clerk", "controller"]), ("root", ["root"]), ("sales", ["clerk"]), ("legal", ["outsider"])],
)
def test_escalation_hands_the_pending_seats_to_those_who_may_hold_them(api, to, heirs):
    run = api.start(escalating("reassign", "outsider", escalateTo=to, notifySubmitter=True))
    eventually(lambda: "escalate" in actions(run))

    request = run.request()
    assert request["pending_approvers"] == heirs
    assert api.inbox(heirs[0], request["id"]) == ["approval.requested"]
    assert api.inbox("starter", request["id"]) == ["approval.escalated"]
    assert run.vote(heirs[0]).body["finalized"] is True


def test_a_deadline_that_passed_while_the_worker_was_down_fires_once_and_beats_a_late_vote(new_stack):
    stack = new_stack(PAUSEGATE_ANSWER_SECONDS=5).start()
    told, expiring = (
        stack.api.start(escalating("notify", hours=0.001, escalateTo="root")),
        stack.api.start(gated(expiresAfter="PT3S")),
    )
    stack.worker.kill()
    eventually(lambda: expiring.request()["age_seconds"] >= 4)

    assert stack.api.post("clerk", f"{request_of(expiring)}/approve").refusal == (409, "INVALID_STATE")
    stack.worker.start()

    assert expiring.reaches("completed")["output"]["trail"] == "late;"
    eventually(lambda: "escalate" in actions(told))
    stack.temporal.reset(told.id)
    told.vote()
    assert actions(told) == ["submit", "escalate", "approve"]
    assert stack.api.inbox("root", request_of(told).split("/")[-1]) == ["approval.overdue"]


def test_reminders_repeat_until_the_decision(api):
    run = api.start(gated(remindEveryHours=SOON))

    eventually(lambda: actions(run).count("remind") >= 2)

    assert run.pause()["waitsForever"] is True
    assert api.inbox("clerk", run.request()["id"])[:3] == [
        "approval.requested",
        "approval.reminder",
        "approval.reminder",
    ]
    assert run.vote("starter", "remind").body["notified"] == 1
    assert run.vote("starter", "remind").refusal == (429, "THROTTLED")
    assert run.vote().body["finalized"] is True


def test_expiry_fails_closed(api):
    gate = approval(expiresAfter="PT0.5S")
    rejecting = api.start(
        flow(gate, mark("no"), edges=[edge("start", "gate"), edge("gate", "no", label="reject")])
    )
    bare = api.start(flow(gate, mark("unlabelled")))

    assert rejecting.reaches("completed")["output"]["trail"] == "no;"
    assert "Expired" in bare.reaches("refused")["error"]
    assert api.get("admin", request_of(bare)).body["status"] == "expired"


def test_a_deadline_does_not_approve_an_edit_that_nobody_has_had_time_to_see(stack):
    run = about_record(
        stack, approval(lockRecord=False, escalation={"timeoutHours": 0.001, "action": "auto_approve"})
    )
    first = run.request()
    run.edit(amount=6900)

    run.reaches("completed")

    second, _ = stack.api.get("admin", "/approvals/requests", recordId=first["record_id"]).data
    assert stack.api.get("admin", f"/approvals/requests/{first['id']}").body["status"] == "superseded"
    assert (second["payload"]["amount"], second["status"]) == (6900, "approved")
    assert datetime.fromisoformat(second["completed_at"]) - datetime.fromisoformat(
        second["created_at"]
    ) >= timedelta(seconds=3.5)


def test_a_round_for_a_change_keeps_the_escalated_seats_and_does_not_escalate_again(stack):
    escalation = {"timeoutHours": SOON, "action": "reassign", "escalateTo": "root"}
    run = about_record(stack, approval(lockRecord=False, escalation=escalation))
    eventually(lambda: run.request()["pending_approvers"] == ["root"])
    run.edit(amount=1)
    assert run.vote("root").status == 409

    request = run.request_path()
    assert run.vote("root").status == 200
    assert trail_of(stack.api, request) == [("submit", "starter"), ("approve", "root")]
