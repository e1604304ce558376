import hashlib
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

from tests.rig.approving import gated, trail_of
from tests.rig.flows import approval, assign, flow, post, wait
from tests.rig.processes import eventually


def test_the_request_holds_a_hashed_snapshot_of_what_came_from_outside(api):
    steps = assign("work", computed=1), wait(), approval()
    run = api.start(
        flow(*steps, inputs=["amount", "currency"], defaults={"currency": "EUR"}),
        {"amount": Decimal("19.99")},
    )
    run.resume(inputs={"iban": "X1"})

    request = api.get("clerk", run.request_path()).body

    assert request["payload"] == {"amount": Decimal("19.99"), "currency": "EUR", "iban": "X1"}
    assert (
        request["payload_hash"]
        == hashlib.sha256(b'{"amount":19.99,"currency":"EUR","iban":"X1"}').hexdigest()
    )
    assert request["viewer"] == {"can_act": True, "is_submitter": False, "can_override": False}
    assert (request["submitter_name"], request["pending_approver_names"]) == ("Starter", {"clerk": "Clerk"})


def test_the_first_response_decides(api):
    name = api.publish(gated("position:finance"))

    for verb, status, trail in [("approve", "approved", "yes;"), ("reject", "rejected", "no;")]:
        run = api.start(name)
        request = run.request_path()
        reply = run.vote("controller", verb, comment="Seen").body

        assert (reply["finalized"], reply["resumed"], reply["request"]["status"]) == (True, True, status)
        assert run.read()["output"] == {"trail": trail}
        assert trail_of(api, request) == [("submit", "starter"), (verb, "controller")]
        assert api.post("clerk", f"{request}/approve").refusal == (409, "INVALID_STATE")


def test_unanimous_needs_everyone_once_and_one_rejection_ends_it(api):
    name = api.publish(gated("position:finance", "clerk", behavior="unanimous"))
    approved, rejected = api.start(name), api.start(name)

    for run in (approved, rejected):
        first = run.vote("clerk").body
        assert first["finalized"] is False
        assert first["request"]["decision_progress"] == {"behavior": "unanimous", "got": 1, "need": 2}
        assert run.vote("clerk").refusal == (403, "FORBIDDEN")
    approved.vote("controller")
    rejected.vote("controller", "reject")

    assert (approved.read()["output"], rejected.read()["output"]) == ({"trail": "yes;"}, {"trail": "no;"})


def test_the_audit_row_has_committed_before_the_flow_moves(api, receiver):
    receiver.gate.clear()
    run = api.start(flow(approval(), post("pay", receiver.url)))
    request = run.request_path()

    with ThreadPoolExecutor(1) as pool:
        pool.submit(run.vote)
        eventually(lambda: receiver.calls)
        trail = trail_of(api, request)
        receiver.gate.set()

    assert trail == [("submit", "starter"), ("approve", "clerk")]


def test_a_vote_that_cannot_be_audited_does_not_count(new_stack):
    stack = new_stack().start()
    run = stack.api.start(gated())
    before = run.read()

    stack.sql("ALTER TABLE pausegate_audit RENAME TO misplaced")
    assert run.vote().status == 503
    stack.sql("ALTER TABLE misplaced RENAME TO pausegate_audit")

    assert run.read() == before


def test_only_a_pending_approver_votes_and_only_as_themselves(stack):
    run = stack.api.start(gated("clerk"))

    for user in ("controller", "outsider", stack.add_key("portal", run.flow)):
        assert run.vote(user).refusal == (403, "FORBIDDEN")
    assert run.vote("outsider", actorId="clerk").refusal == (403, "FORBIDDEN")
    assert run.vote("clerk", actorId="controller").refusal == (403, "FORBIDDEN")
    assert trail_of(stack.api, run.request_path()) == [("submit", "starter")]


def test_the_submitter_cannot_approve_unless_the_node_allows_it(api):
    run = api.start(gated("position:sales", behavior="unanimous"))
    assert run.pause()["pendingApprovers"] == ["clerk"]
    assert run.vote("starter").refusal == (403, "SEGREGATION_OF_DUTIES")

    by_admin = api.start(gated(), user="admin")
    assert by_admin.vote("admin", comment="Mine").refusal == (403, "SEGREGATION_OF_DUTIES")

    assert api.start(gated("starter", excludeSubmitter=False)).vote("starter").body["finalized"] is True


def test_an_admins_override_needs_a_comment_and_is_labelled(api):
    run = api.start(gated("position:finance", behavior="unanimous"))
    request = run.request_path()

    assert run.vote("admin", comment=" ").refusal == (400, "VALIDATION_FAILED")
    assert run.vote("admin", comment="Both away").body["finalized"] is True

    assert api.get("starter", f"{request}/actions").data[-1]["via_override"] is True


def test_an_admins_repeated_vote_does_not_become_an_override(api):
    run = api.start(gated("root", "clerk", behavior="unanimous"))

    assert run.vote("root", comment="Fine").body["finalized"] is False
    assert run.vote("root", comment="Fine").refusal == (403, "FORBIDDEN")


def test_a_rejection_with_no_reject_edge_refuses_the_run(api, receiver):
    run = api.start(flow(approval(), post("pay", receiver.url)))

    run.vote(verb="reject")

    assert run.read()["status"] == "refused"
    assert receiver.calls == []


def test_cancelling_the_run_closes_its_request(api):
    run = api.start(gated())
    request = run.request_path()

    run.cancel()

    assert api.post("clerk", f"{request}/approve").refusal == (409, "RESUME_TARGET_LOST")
    assert trail_of(api, request) == [("submit", "starter"), ("cancel", "admin")]


def test_a_run_that_fails_after_the_decision_keeps_the_decision(api, receiver):
    receiver.script = [422]
    run = api.start(flow(approval(), post("pay", receiver.url)))
    request = run.request_path()

    assert run.vote().refusal == (500, "RESUME_FAILED")
    assert api.get("clerk", request).body["status"] == "approved"


def test_a_request_is_seen_only_by_those_it_concerns(api):
    run = api.start(gated("position:finance"), {"amount": "needle 100%"})
    request = run.request_path()

    def sees(user):
        listed = [one["flow_run_id"] for one in api.get(user, "/approvals/requests", q="NEEDLE 100%").data]
        statuses = {api.get(user, path).status for path in (request, f"{request}/actions")}
        assert statuses == ({200} if run.id in listed else {404})
        return run.id in listed

    users = ["admin", "starter", "clerk", "controller", "outsider"]
    assert list(filter(sees, users)) == ["admin", "starter", "clerk", "controller"]
    run.vote("clerk")
    assert list(filter(sees, users)) == ["admin", "starter", "clerk"]


def test_requests_are_filtered_and_paged(api):
    name = api.publish(gated("clerk"))
    runs = [api.start(name, user=user) for user in ("starter", "outsider", "starter")]
    runs[0].vote()

    def indexes(**query):
        requests = api.get("admin", "/approvals/requests", q=name, **query).data
        return [[run.id for run in runs].index(request["flow_run_id"]) for request in requests]

    assert indexes() == [2, 1, 0]
    assert indexes(status="approved,rejected") == [0]
    assert indexes(submitterId="outsider") == [1]
    assert indexes(approverId="controller,clerk") == [2, 1]
    assert indexes(limit=1, offset=1) == [1]
    assert api.get("admin", "/approvals/requests", q=name, limit=1).body["total"] == 3
    assert api.get("admin", "/approvals/requests", state="x").error["code"] == "VALIDATION_ERROR"
