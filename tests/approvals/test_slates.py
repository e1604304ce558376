"""Who is asked, and who may never be."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from tests.rig.approving import about_record, gated, trail_of
from tests.rig.flows import approval, flow, parallel, slate
from tests.rig.processes import eventually
from tests.rig.stack import USERS

BARRED = (403, "SEGREGATION_OF_DUTIES")


def pending(run):
    return run.request()["pending_approvers"]


def delegate(api, away, to, starts_in=-1, ends_in=1, by=None):
    dates = {
        key: (datetime.now(UTC) + timedelta(days)).isoformat()
        for key, days in [("startsAt", starts_in), ("endsAt", ends_in)]
    }
    return api.post(by or away, "/approvals/delegations", {"from": away, "to": to, **dates})


def test_the_submitter_gets_no_vote_by_any_route_and_each_attempt_is_audited(api):
    run = api.start(gated("root", "position:board", "controller"), user="root")
    standing_in = delegate(api, "controller", "root").body["id"]

    assert pending(run) == ["controller"]
    assert run.vote("root", comment="As admin, and for the controller").refusal == BARRED
    assert run.vote("controller", "reassign", to="root").refusal == BARRED
    assert run.vote("admin", "reassign", to="root", comment="Why not").refusal == BARRED
    assert [step for step in trail_of(api, run.request_path()) if step[0] != "submit"] == [
        ("refuse", user) for user in ("root", "controller", "admin")
    ]
    assert api.call("controller", "DELETE", f"/approvals/delegations/{standing_in}").status == 200


@pytest.mark.parametrize("approver", ["starter", "nobody_of_that_name"])
def test_a_slate_emptied_by_the_submitter_or_a_typo_is_never_approved_unseen(api, approver):
    run = api.start(gated(approver, onEmptyApprovers="auto_approve"))
    request = run.request()

    assert request["needs_admin"] is True
    assert "admin" in run.pause()["problem"]
    assert api.inbox("root", request["id"]) == ["approval.needs_admin"]


def test_fallback_approvers_take_the_missing_seats(api):
    spare = {"onEmptyApprovers": "fallback", "fallbackApprovers": slate("root")}

    assert pending(api.start(gated("starter", **spare))) == ["root"]
    assert pending(api.start(gated("clerk", **spare))) == ["clerk"]
    assert pending(api.start(gated("clerk", behavior="quorum", minApprovals=2, **spare))) == ["clerk", "root"]
    groups = api.start(gated("clerk", "position:legal", behavior="per_group", **spare))
    assert [groups.vote(user).body["finalized"] for user in ("root", "clerk")] == [False, True]


def test_a_stated_minimum_is_never_lowered_and_no_empty_group_is_dropped(api):
    run = api.start(
        gated("position:finance", behavior="quorum", minApprovals=3, onEmptyApprovers="auto_approve")
    )
    assert [run.vote(user).body["finalized"] for user in ("clerk", "controller")] == [False, False]
    [vacancy] = pending(run)
    assert run.vote("admin", "reassign", to="clerk", comment="Twice?", **{"from": vacancy}).status == 400
    run.vote("admin", "reassign", to="outsider", comment="The third", **{"from": vacancy})
    assert run.vote("outsider").body["finalized"] is True

    for group in ("position:legal", "field:reviewer", "starter"):
        assert api.start(gated("clerk", group, behavior="per_group")).vote().body["finalized"] is False
    assert (
        api.start(gated("clerk", behavior="quorum", minApprovals=2, onEmptyApprovers="fail")).first.status
        == 400
    )


def test_a_service_that_submits_for_someone_needs_the_grant_and_bars_them(stack):
    api = stack.api
    name = api.publish(gated("position:finance"))
    plain, portal = stack.add_key("plain", name), stack.add_key("portal", name, for_users=True)

    def start(user, submitter="clerk"):
        return api.post(user, f"/automation/{name}/trigger", {"submittedBy": submitter})

    assert [start(user).status for user in (plain, "starter", "admin")] == [403] * 3
    assert start(portal, "ghost").status == 400
    start(portal)
    run = api.paused_run(name)
    assert (run.request("clerk")["submitter_id"], pending(run)) == ("clerk", ["controller"])
    assert run.vote("clerk").refusal == run.vote(portal).refusal == BARRED


def test_whoever_approved_one_stage_is_barred_from_a_distinct_one(api):
    second = approval("second", "position:finance", distinctFrom=["first"])
    run = api.start(flow(approval("first", "position:finance"), second))
    run.vote("clerk")
    assert (pending(run), run.vote("clerk").refusal) == (["controller"], BARRED)

    run = api.start(flow(parallel("both", [approval("first", "position:finance")], [second])))
    paths = {
        pause["nodeId"]: f"/approvals/requests/{pause['requestId']}/approve"
        for pause in run.reaches("paused")["waitingFor"]
    }
    assert [api.post("clerk", paths[stage]).status for stage in ("second", "first")] == [200, 403]


def test_a_seat_moves_only_to_a_real_user_and_only_by_its_holder_or_an_admin(api):
    run = api.start(gated("position:finance"))

    assert run.vote("clerk", "reassign", to="ghost").status == 400
    assert run.vote("clerk", "reassign", to="outsider", **{"from": "controller"}).status == 403
    assert run.vote("admin", "reassign", to="outsider").status == 400
    assert run.vote("clerk", "reassign", to="outsider").body["request"]["pending_approvers"] == [
        "controller",
        "outsider",
    ]
    assert run.vote("clerk").status == 403


def test_seats_follow_the_directory_and_a_moved_one_stays_moved(new_stack, tmp_path):
    stack = new_stack().start()
    held, vacant, moved = (
        stack.api.start(gated(f"position:{name}", behavior="unanimous"))
        for name in ("board", "legal", "legal")
    )
    named = stack.api.start(gated("controller"))
    moved.vote("admin", "reassign", to="clerk", comment="Covering")
    places = {"root": [], "outsider": ["board", "legal"]}
    users = [user | {"positions": places.get(user["id"], [])} for user in USERS if user["id"] != "controller"]

    stack.set_users(users)
    assert held.vote("root").status == 400  # no longer a vote from a seat, but an override without a reason
    (tmp_path / "users.json").write_text(json.dumps({"users": users}))
    assert stack.cli("directory", "apply", tmp_path / "users.json").returncode == 0

    assert [pending(run) for run in (held, vacant, moved)] == [["outsider"], ["outsider"], ["clerk"]]
    assert stack.api.inbox("outsider", vacant.request()["id"]) == ["approval.requested"]
    assert held.vote("outsider").body["finalized"] is True
    assert (named.vote("controller").status, named.request()["needs_admin"]) == (401, True)

    result = stack.api.post(
        "admin", "/approvals/seats/move", {"from": "controller", "to": "clerk", "comment": "Left"}
    )
    assert result.body["moved"] == [named.request()["id"]]
    assert named.vote("clerk").body["finalized"] is True


def test_a_delegate_acts_between_the_dates_and_fills_one_seat(api):
    run = api.start(gated("position:finance", behavior="unanimous"))
    made = [delegate(api, "clerk", "outsider", starts_in=1, ends_in=2)]
    assert run.vote("outsider").status == 403
    assert delegate(api, "clerk", "outsider", by="outsider").status == 403
    assert delegate(api, "clerk", "ghost").status == delegate(api, "clerk", "outsider", -2, -1).status == 400

    made += [delegate(api, away, "outsider") for away in ("clerk", "controller")]
    listed = api.get("outsider", "/approvals/requests", approverId="outsider").data
    first, second = run.vote("outsider"), run.vote("outsider")
    for delegation in made:
        api.call("admin", "DELETE", f"/approvals/delegations/{delegation.body['id']}")

    assert run.id in [request["flow_run_id"] for request in listed]
    assert (first.body["request"]["pending_approvers"], second.status, run.vote("clerk").status) == (
        ["controller"],
        403,
        403,
    )
    assert api.get("admin", f"{run.request_path()}/actions").data[1]["on_behalf_of"] == "clerk"


def test_moving_all_of_someones_seats_says_which_could_not_move(new_stack):
    stack = new_stack().start()
    free, own = stack.api.start(gated()), stack.api.start(gated(), user="outsider")
    body = {"from": "clerk", "to": "outsider", "comment": "On leave"}

    assert stack.api.post("clerk", "/approvals/seats/move", body).status == 403
    result = stack.api.post("admin", "/approvals/seats/move", body).body

    assert (result["moved"], list(result["skipped"])) == ([free.request()["id"]], [own.request()["id"]])
    assert (pending(free), pending(own)) == (["outsider"], ["clerk"])


def test_an_approver_field_that_holds_no_ids_fails_the_node(stack):
    name = stack.declare()
    run = about_record(stack, approval("gate", "field:who"), name=name, fields={"who": ["clerk", "root"]})
    assert pending(run) == ["clerk", "root"]

    stack.api.add(name, who={"id": "clerk"})
    assert "ids in text" in eventually(lambda: stack.api.runs(run.flow, status="failed"))[0]["error"]


def test_a_seat_that_a_parallel_stage_has_barred_does_not_hold_up_the_request(api):
    second = approval("second", "position:finance", behavior="unanimous", distinctFrom=["first"])
    run = api.start(flow(parallel("both", [approval("first")], [second])))
    [first] = [pause for pause in run.reaches("paused")["waitingFor"] if pause["nodeId"] == "first"]

    api.post("clerk", f"/approvals/requests/{first['requestId']}/approve")

    assert run.vote("controller").body["finalized"] is True


def test_an_admin_who_submitted_may_fill_a_vacancy_but_not_replace_the_approvers(api):
    held, vacant = (api.start(gated(f"position:{name}"), user="root") for name in ("finance", "legal"))

    assert held.vote("root", "reassign", to="outsider", comment="A friend").refusal == BARRED
    assert vacant.vote("root", "reassign", to="outsider", comment="Nobody else").status == 200
