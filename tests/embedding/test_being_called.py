"""A team's workflows that ask for approvals and run flows."""

import json
import subprocess

import pytest
from temporalio.client import WorkflowFailureError
from temporalio.exceptions import is_cancelled_exception

from tests.rig.approving import gated
from tests.rig.flows import flow, mark
from tests.rig.processes import eventually


@pytest.fixture(scope="session")
def granted(stack):
    name = stack.api.publish(gated())
    stack.add_key("workflows", name, "request_approval", for_users=True)
    return name


def request_about(api, ref):
    def find():
        pending = api.get("admin", "/approvals/requests", status="pending", limit=20).data
        return [request for request in pending if ref in json.dumps(request["payload"], default=str)]

    return f"/approvals/requests/{eventually(find)[0]['id']}"


@pytest.mark.parametrize(("verb", "status"), [("approve", "approved"), ("reject", "rejected")])
def test_request_approval_returns_the_decision(api, team, granted, ref, verb, status):
    asking = team.ask("approval", subject={"ref": ref}, approvers=["position:finance"], submitted_by="clerk")
    request = request_about(api, ref)

    assert api.post("clerk", f"{request}/approve").status == 403
    team.wait(asking.signal("approve"))
    api.post("controller", f"{request}/{verb}", {"comment": "Seen"})

    result = team.wait(asking.result())
    assert (result["type"], result["status"]) == ("Approval", status)
    assert [(vote["voter"], vote["comment"]) for vote in result["votes"]] == [("controller", "Seen")]
    assert result["snapshotHash"] == api.get("admin", request).body["payload_hash"]


def test_run_flow_returns_the_output_and_its_approvals(api, team, granted, ref):
    asking = team.ask("flow", name=granted, params={"amount": ref})
    api.post("clerk", f"{request_about(api, ref)}/approve")

    result = team.wait(asking.result())
    assert (result["type"], result["status"], result["output"]) == (
        "FlowResult",
        "completed",
        {"trail": "yes;"},
    )
    assert [approval["status"] for approval in result["approvals"]] == ["approved"]


@pytest.mark.parametrize("how", ["cancel", "terminate"])
def test_ending_the_caller_closes_the_request(api, team, granted, ref, how):
    asking = team.ask("approval", subject={"ref": ref}, approvers=["clerk"])
    request = request_about(api, ref)

    team.wait(getattr(asking, how)())

    eventually(lambda: api.get("admin", request).body["status"] != "pending")
    assert api.post("clerk", f"{request}/approve").status == 409


def test_a_workflow_starts_only_what_its_key_is_granted(api, team, granted):
    other = api.publish(flow(mark("ran")))

    with pytest.raises(WorkflowFailureError) as failure:
        team.wait(team.ask("flow", name=other).result())

    assert failure.value.cause.cause.type == "PERMISSION_DENIED"
    assert api.runs(other) == []


def test_a_typescript_workflow_asks_for_an_approval(stack, api, granted, ref, node):
    command = [*node("ask_for_approval.js"), stack.temporal.address, stack.task_queue, ref]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as asking:
        try:
            api.post("controller", f"{request_about(api, ref)}/approve")
            result = json.loads(asking.communicate(timeout=60)[0])
        finally:
            asking.kill()

    assert result["status"] == "completed"
    assert [(each["status"], each["votes"][0]["voter"]) for each in result["approvals"]] == [
        ("approved", "controller")
    ]


def test_a_caller_can_be_cancelled_while_its_record_cannot_be_read(stack, team, granted):
    name = stack.declare(source={"type": "sql", "table": "missing"}, read=["key:workflows"])
    asking = team.ask("flow", name=granted, record=[name, "7"])

    def is_retrying():
        children = team.wait(asking.describe()).raw_description.pending_children
        handles = [team.client.get_workflow_handle(child.workflow_id) for child in children if child.run_id]
        seen = [team.wait(handle.describe()).raw_description for handle in handles]
        return any(activity.attempt > 1 for each in seen for activity in each.pending_activities)

    eventually(is_retrying)

    team.wait(asking.cancel())

    with pytest.raises(WorkflowFailureError) as failure:
        team.wait(asking.result())
    assert is_cancelled_exception(failure.value.cause)


def test_an_approver_may_have_a_colon_in_its_name(api, team, granted, ref):
    team.ask("approval", subject={"ref": ref}, approvers=["team:eu:finance", "clerk"])

    assert "clerk" in api.get("admin", request_about(api, ref)).body["pending_approvers"]
