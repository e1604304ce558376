"""Finding stuck runs, and making them go on."""

from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy import select, update

from pausegate.store import tables
from tests.rig.approving import RecordRun, about_record, edges_of, gated
from tests.rig.flows import approval, attempt, edge, flow, mark, node, on_record, post, subflow, timer, wait
from tests.rig.processes import eventually, start_all


def kinds_of(run):
    items = run.api.get("admin", "/operations/attention", limit=1000).data["items"]
    return sorted(item["kind"] for item in items if item["runId"] == run.id)


def repair(action, *runs, user="admin"):
    return runs[0].api.post(
        user, f"/operations/{action}", {"runIds": [run.id for run in runs], "reason": "Mended"}
    )


def outcomes(reply):
    return [each["outcome"] for each in reply.data["runs"]]


def audited(stack, run):
    return [
        row.action for row in stack.sql("SELECT action FROM pausegate_audit WHERE run_id = :id", id=run.id)
    ]


def test_a_retry_goes_on_from_the_failed_node_under_the_same_key(stack, api, receiver):
    child = api.publish(flow(post("second", receiver.url + "/second", body={})))
    run = api.start(flow(approval(), post("first", receiver.url + "/first", body={}), subflow("rest", child)))
    healthy, receiver.script = api.start(flow(wait())), [200, 422]
    run.vote()
    run.reaches("failed")
    assert (kinds_of(run), kinds_of(healthy)) == (["failed_after_decision"], [])
    assert repair("retry", run, user="starter").status == 403

    assert outcomes(repair("retry", healthy, run)) == ["refused", "retried"]

    run.reaches("completed")
    assert [call.path for call in receiver.calls] == ["/first", "/second", "/second"]
    assert len({call.headers["idempotency-key"] for call in receiver.calls[1:]}) == 1
    assert (kinds_of(run), audited(stack, run).count("approve"), "retry_run" in audited(stack, run)) == (
        [],
        1,
        True,
    )


def test_a_retry_keeps_a_failure_that_the_flow_has_handled(stack, receiver):
    steps = [post(name, f"{receiver.url}/{name}", body={}) for name in ("usual", "instead", "pay")]
    edges = [edge("usual", "instead", type="fault"), *edges_of("start usual", "instead gate hold pay")]
    receiver.script, name = [422], stack.declare()
    flow_name = stack.api.publish(flow(on_record(name), *steps, approval(), wait(), edges=edges))
    run = RecordRun(stack.api, flow_name, "", record_path=f"/data/{name}/{stack.api.add(name, amount=1)}")
    run.id = stack.api.paused_run(flow_name).id
    run.vote()
    run.pause()
    # As when a node fails by itself, with no call's failure behind it.
    ended = {"status": "failed", "ending": {"status": "failed"}, "completed_at": datetime.now(UTC)}
    stack.transact(lambda sql: sql.execute(update(tables.runs).filter_by(id=run.id).values(ended)))

    assert outcomes(repair("retry", run)) == ["retried"]
    run.pause()
    run.edit(amount=2)
    run.resume()

    assert run.request()["payload"]["amount"] == 2
    assert [call.path for call in receiver.calls] == ["/usual", "/instead"]


@pytest.mark.parametrize("is_in_block", [False, True])
def test_a_write_that_is_retried_after_an_edit_is_approved_again(stack, receiver, is_in_block):
    pay, receiver.script = post("pay", receiver.url, body={"amount": "{record.amount}"}), [422]
    run = about_record(stack, approval(), attempt("guard", pay) if is_in_block else pay)
    run.vote()
    run.reaches("failed")
    run.edit(amount=5)

    repair("retry", run)
    run.vote()

    run.reaches("completed")
    assert [call.json["amount"] for call in receiver.calls] == [4200, 5]


def test_a_dismissed_failure_leaves_the_list_until_the_run_fails_again(stack, api, receiver):
    run, receiver.script = api.start(flow(approval(), post("pay", receiver.url, body={}))), [422, 422]
    run.vote()
    assert run.id in stack.remote("attention", "--json", "--limit", 1000).stdout

    assert "is dismissed" in stack.remote("runs", "dismiss", run.id, "--reason", "Paid by hand").stdout
    assert kinds_of(run) == []
    assert "is retried" in stack.remote("runs", "retry", run.id, "--reason", "It was not").stdout
    eventually(lambda: kinds_of(run) == ["failed_after_decision"])


def test_a_run_that_a_safety_check_stopped_is_not_retried(stack, api, receiver):
    run = about_record(stack, approval(), wait(), post("pay", receiver.url, body={}))
    run.vote()
    api.call("starter", "DELETE", run.record_path)
    run.resume()
    run.reaches("failed")

    assert (outcomes(repair("retry", run)), receiver.calls) == (["refused"], [])


def test_parked_writes_and_stuck_requests_are_listed_until_they_are_settled(api, receiver):
    receiver.script = ["drop"]
    parked, nobody = api.start(flow(post("pay", receiver.url, body={}))), api.start(gated("position:vacant"))
    late = api.start(gated(escalation={"enabled": True, "timeoutHours": 0.0001, "action": "notify"}))

    assert kinds_of(api.start(flow(post("pay", "/pay", connection="missing", body={})))) == ["cannot_send"]
    assert (kinds_of(parked), kinds_of(nobody)) == (["unknown_outcome"], ["no_approver"])
    eventually(lambda: kinds_of(late) == ["overdue"])
    nobody.vote("admin", "reassign", to="clerk", comment="Yours")
    late.vote()
    assert kinds_of(nobody) == kinds_of(late) == []
    assert api.get("starter", "/operations/attention").status == 403


def test_runs_are_found_by_what_they_wait_for(api):
    name = api.publish(flow(wait(), approval("gate", "controller")))
    asked, before = api.start(name), datetime.now(UTC)
    waiting = api.post("starter", f"/automation/{name}/trigger", {"businessKey": name}).data["runId"]
    middle = datetime.now(UTC)
    asked.resume()

    def found(**query):
        return [run["id"] for run in api.runs(name, **query)]

    assert found(waitingFor="approval") == found(approver="controller") == [asked.id]
    assert found(businessKey=name) == found(waitingSince=middle.isoformat()) == [waiting]
    assert found(approver="clerk") == found(waitingSince=before.isoformat()) == []


def test_a_terminated_workflow_is_reported_and_then_rebuilt_or_cancelled(new_stack, receiver):
    stack = new_stack(PAUSEGATE_ANSWER_SECONDS=1)
    stack.server = stack.new_api()
    stack.server.start()
    api = stack.server.client
    assert api.get(None, "/health/ready").body["data"]["missing"] == ["worker"]
    stack.new_worker().start()
    eventually(lambda: api.get(None, "/health/ready").status == 200)

    voted, unwanted = (api.start(flow(approval(), post("pay", receiver.url, body={}))) for _ in range(2))
    napping, healthy = api.start(flow(timer("nap", "P1D"), mark("woke"))), api.start(flow(wait()))
    for run in (voted, unwanted, napping):
        run.pause()
        stack.temporal.call(lambda client, run=run: client.get_workflow_handle(run.id).terminate())
    voted.vote()
    unwanted.vote()
    long_ago = datetime.now(UTC) - timedelta(minutes=5)
    for change in (
        update(tables.inbox).filter_by(run_id=voted.id, status="pending").values(created_at=long_ago),
        update(tables.pauses).filter_by(run_id=napping.id).values(due_at=long_ago),
    ):
        stack.transact(lambda sql, change=change: sql.execute(change))

    eventually(lambda: all("lost_in_temporal" in kinds_of(run) for run in (voted, unwanted, napping)))
    assert ("not_applied" in kinds_of(voted), "timer_late" in kinds_of(napping), kinds_of(healthy)) == (
        True,
        True,
        [],
    )
    assert unwanted.cancel().data["cancelled"]
    assert outcomes(repair("retry", voted, napping, unwanted)) == ["rebuilt", "rebuilt", "refused"]

    voted.reaches("completed")
    napping.reaches("completed")
    assert (len(receiver.calls), kinds_of(voted), kinds_of(unwanted)) == (1, [], [])
    assert "rebuild_run" in audited(stack, voted)


def test_a_terminated_workflow_is_found_before_its_turn(new_stack):
    stack = new_stack().start()
    run = stack.api.start(flow(wait()))
    # At five a second, these would keep it waiting for 17 minutes.
    [row] = stack.transact(lambda sql: sql.execute(select(tables.runs))).mappings()
    others = [{**row, "id": f"run_0{number:04}", "head": None} for number in range(5000)]
    stack.transact(lambda sql: sql.execute(tables.runs.insert(), others))

    stack.temporal.call(lambda client: client.get_workflow_handle(run.id).terminate())

    eventually(lambda: kinds_of(run) == ["lost_in_temporal"])


def test_a_run_that_the_workers_cannot_take_further_is_reported(new_stack):
    stack = new_stack(PAUSEGATE_ANSWER_SECONDS=0.1, PAUSEGATE_WORKFLOW_TASK_SECONDS=2)
    server = stack.new_api(PAUSEGATE_SETUP="tests.rig.host:NODES_ONLY")
    start_all(server, stack.new_worker())

    run = server.client.start(flow(node("confirm", "confirm")))

    eventually(lambda: kinds_of(run) == ["cannot_replay"])
