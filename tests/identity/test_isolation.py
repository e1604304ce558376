"""Two installations on one database server and one Temporal namespace."""

from datetime import UTC, datetime, timedelta

from temporalio.api.workflowservice.v1 import PollWorkflowTaskQueueRequest

from tests.rig.flows import approval, flow, node, post
from tests.rig.processes import eventually


def test_they_see_nothing_of_each_other(new_stack, new_database, postgres, receiver):
    shared = {"database_url": new_database()} if postgres else {}
    one, other = (
        new_stack(**shared, **{"PAUSEGATE_DATABASE_SCHEMA": name} if postgres else {}).start()
        for name in ("one", "other")
    )
    run = one.api.start(flow(approval()))
    record = f"/data/{(name := one.declare())}/{one.api.add(name, amount=1)}"

    for path in (run.path, run.request_path(), record, f"/automation/{run.flow}"):
        assert other.api.get("admin", path).status == 404
    assert other.api.get("admin", "/operations/pauses").data["pauses"] == []
    assert run.id not in other.api.download("admin", "/audit/export").text
    assert (
        other.api.get(
            None, "/notifications", headers={"authorization": f"Bearer {one.tokens['admin']}"}
        ).status
        == 401
    )

    at = (datetime.now(UTC) + timedelta(seconds=4)).isoformat()
    scheduled = flow(
        node("start", "start", schedule={"type": "once", "at": at}),
        post("pay", receiver.url, body={}),
        type="schedule",
    )
    for stack in (one, other):
        stack.api.publish(scheduled)
    eventually(lambda: len({call.headers["idempotency-key"] for call in receiver.calls}) == 2)

    stray = other.new_worker(PAUSEGATE_TASK_QUEUE=one.task_queue).launch()
    eventually(lambda: "Another installation polls" in stray.log.read_text())
    assert run.vote().body["resumed"]
    assert (stray.stop(), "Worker polling" in stray.log.read_text()) == (0, False)


def test_a_worker_stops_if_another_installation_has_started_on_its_queue_at_the_same_time(new_stack):
    stack = new_stack()
    worker = stack.new_worker().start()
    poll = PollWorkflowTaskQueueRequest(
        namespace="default", task_queue={"name": stack.task_queue}, identity="1@host of installation other"
    )

    stack.temporal.call(
        lambda client: client.workflow_service.poll_workflow_task_queue(poll, timeout=timedelta(seconds=3))
    )

    eventually(lambda: worker.has_exited)
    assert "Another installation polls" in worker.log.read_text()
    assert "Traceback" not in worker.log.read_text()
