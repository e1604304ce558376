"""Flows that call a team's activities and workflows."""

import pytest

from tests.rig.approving import about_record
from tests.rig.flows import approval, assign, flow, node
from tests.rig.processes import eventually
from tests.rig.team import working_team


def call(team, ref, kind="activity", **config):
    name = {"activity": "pay", "workflow": "Paying"}[kind]
    given = {"name": name, "taskQueue": team.queue, "input": {"ref": ref, "amount": "{amount}"}}
    return node("pay", f"temporal_{kind}", **given | config)


def paying(*arguments, **config):
    keep = assign("keep", made="{pay.downstreamId}")
    return flow(call(*arguments, **config), keep, defaults={"amount": 5}, outputs=["made"])


@pytest.mark.parametrize("kind", ["activity", "workflow"])
def test_the_callee_gets_its_input_and_the_key(api, team, ref, kind):
    done = api.start(paying(team, ref, kind)).reaches("completed")

    assert team.calls[ref] == [{"ref": ref, "amount": 5, "idempotencyKey": done["dispatches"][0]["key"]}]
    assert done["output"]["made"] == f"paid-{ref}"


def test_only_allowed_queues_are_called(stack, api, team, ref):
    for queue in ("somebody-elses", stack.task_queue):
        assert "ALLOWED_TASK_QUEUES" in api.start(paying(team, ref, taskQueue=queue)).read()["error"]


def test_a_refusal_fails_the_node(api, team, ref):
    team.scripts[ref] = ["refuse"]

    assert "the ledger is closed" in api.start(paying(team, ref, idempotent=True)).reaches("failed")["error"]
    assert len(team.calls[ref]) == 1


def test_a_workflow_that_fails_with_one_of_its_activities_may_have_done_something(api, team, ref):
    team.scripts[ref] = ["refuse"]

    assert api.start(paying(team, ref, "workflow")).pause()["kind"] == "unknown_outcome"


def test_any_other_failure_is_parked_and_not_repeated(api, team, ref):
    team.scripts[ref] = ["break"]
    run = api.start(paying(team, ref))

    pause = run.pause()
    assert (pause["kind"], len(team.calls[ref])) == ("unknown_outcome", 1)
    verdict = {"outcome": "happened", "reason": "It is in the ledger", "downstreamId": "p-1"}
    api.post("admin", f"/dispatches/{pause['dispatchId']}/resolve", verdict)
    assert (run.reaches("completed")["output"]["made"], len(team.calls[ref])) == ("p-1", 1)


def test_an_idempotent_callee_is_tried_again_under_the_same_key(api, team, ref):
    team.scripts[ref] = ["break"]
    api.start(paying(team, ref, idempotent=True)).reaches("completed")

    first, second = team.calls[ref]
    assert first == second


def test_a_long_call_shows_as_held_and_a_reset_does_not_repeat_it(stack, api, team, ref):
    team.scripts[ref] = ["stall"]
    run = api.start(paying(team, ref))

    assert run.pause()["kind"] == "held"
    stack.temporal.reset(run.id)
    team.scripts[ref].clear()
    assert (run.reaches("completed")["output"]["made"], len(team.calls[ref])) == (f"paid-{ref}", 1)


def test_a_worker_killed_during_the_call_does_not_repeat_it(new_stack, ref):
    stack = new_stack().start()
    with working_team(stack) as team:
        team.scripts[ref] = ["stall"]
        name = stack.api.publish(paying(team, ref))
        stack.api.abandon("starter", f"/automation/{name}/trigger")
        eventually(lambda: team.calls[ref])
        stack.worker.kill()
        team.scripts[ref].clear()
        stack.worker.start()

        eventually(lambda: stack.api.runs(name, status="completed"))
        assert len(team.calls[ref]) == 1


def test_a_brake_holds_the_call_and_an_edit_meanwhile_is_asked_again(stack, api, team, ref):
    pay = call(team, ref, input={"ref": ref, "amount": "{record.amount}"})
    run = about_record(stack, approval(lockRecord=False), pay, paths=["start gate approve:pay"])
    api.call("admin", "PUT", f"/brakes/flow:{run.flow}", {"reason": "Checking"})
    run.vote()
    assert run.pause()["kind"] == "held"

    run.edit(amount=9000)
    api.call("admin", "DELETE", f"/brakes/flow:{run.flow}")
    eventually(lambda: [pause["kind"] for pause in run.read()["waitingFor"]] == ["approval"])
    assert team.calls[ref] == []
    run.vote()
    run.reaches("completed")
    assert [order["amount"] for order in team.calls[ref]] == [9000]


def test_a_callee_is_not_tried_again_once_its_record_has_changed(stack, api, team, ref):
    pay = call(team, ref, input={"ref": ref}, idempotent=True)
    run = about_record(stack, approval(), pay, paths=["start gate approve:pay"])
    team.scripts[ref] = ["stall", "break"]
    api.abandon("clerk", f"{run.request_path()}/approve")
    eventually(lambda: team.calls[ref])

    run.edit(status="void")
    team.scripts[ref].pop(0)

    eventually(lambda: [pause["kind"] for pause in run.read()["waitingFor"]] == ["unknown_outcome"])
    assert len(team.calls[ref]) == 1


def test_a_call_that_no_worker_takes_is_checked_again(stack, api, team, ref):
    pay = call(team, ref, input={"ref": ref}, taskQueue="unattended")
    run = about_record(stack, approval(), pay, paths=["start gate approve:pay"])
    run.vote()

    run.edit(amount=9000)

    eventually(lambda: [pause["kind"] for pause in run.read()["waitingFor"]] == ["approval"])
