"""Whoever can reach the Temporal namespace can signal, start, reset and schedule. None of it is trusted."""

import json
import uuid
from datetime import timedelta

import pytest
from temporalio import workflow
from temporalio.api.common.v1 import Payload, WorkflowExecution
from temporalio.api.enums.v1 import EventType
from temporalio.api.workflowservice.v1 import ResetWorkflowExecutionRequest
from temporalio.common import RawValue, RetryPolicy
from temporalio.exceptions import ActivityError
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from pausegate.runs.turns import CHECKPOINT, DISPATCH, EVENT_SIGNAL, OPEN_APPROVAL, WORKFLOW
from tests.rig.flows import approval, flow, mark, post, screen, timer, wait
from tests.rig.processes import eventually


def raw(data, encoding=b"json/plain"):
    return RawValue(Payload(metadata={"encoding": encoding}, data=data))


def until_handled(stack, run):
    """Wait until the workflow has completed a task after its last signal."""

    def is_idle():
        last = stack.temporal.history(run.id).events[-1].event_type
        return last in (EventType.EVENT_TYPE_MARKER_RECORDED, EventType.EVENT_TYPE_TIMER_STARTED)

    eventually(is_idle)


def forgeries(pause):
    target, approve = pause["pauseId"], {"decision": "approve", "requestId": pause.get("requestId")}
    for kind in ("decision", "resume", "timer", "result", "failure", "start", "cancel", "invented"):
        for data in (approve, {"branchLabel": "approve"}, {"message": 5}, {"run_id": "run_x"}):
            yield (
                EVENT_SIGNAL,
                {"id": f"evt_{uuid.uuid4().hex}", "kind": kind, "target": target, "data": data},
            )
    for name in ("approve", "resume", "decision", pause["nodeId"], target, "go", "x" * 900):
        yield name, {"branchLabel": "approve", "output": approve}
    for junk in (
        None,
        7,
        "text",
        [],
        raw(b"\xff\x00"),
        raw(b"[" * 5000),
        raw(b"0" * 64, b"text/pausegate-blob"),
    ):
        yield EVENT_SIGNAL, junk
        yield "go", junk


def send_all(stack, run, signals):
    async def send(client):
        for name, argument in signals:
            await client.get_workflow_handle(run.id).signal(name, argument)

    stack.temporal.call(send)
    until_handled(stack, run)


def test_no_raw_signal_gets_a_run_past_an_approval(stack, receiver):
    run = stack.api.start(flow(approval(), post("pay", receiver.url)))
    before = run.read()

    send_all(stack, run, forgeries(run.pause()))

    assert run.read() == before
    assert receiver.calls == []
    assert run.vote().body["resumed"] is True
    assert len(receiver.calls) == 1


@pytest.mark.parametrize(
    "pause", [timer("go", "P1D"), screen("go", waitForInput=True)], ids=["timer", "screen"]
)
def test_no_raw_signal_ends_a_timer_or_a_screen(stack, pause):
    run = stack.api.start(flow(pause, mark("after")))
    before = run.read()

    send_all(stack, run, [*forgeries(run.pause()), ("go", {})])

    assert run.read() == before


def test_a_true_decision_cannot_be_replayed_or_moved_to_another_approval(stack, receiver):
    name = stack.api.publish(flow(approval("one"), approval("two"), post("pay", receiver.url)))
    run, other = stack.api.start(name), stack.api.start(name)
    run.vote()
    [(stored,)] = stack.sql(
        "SELECT event FROM pausegate_inbox WHERE run_id = :id AND event LIKE '%decision%'", id=run.id
    )
    decision = json.loads(stored)

    for victim in (run, other):
        pause = victim.pause()
        send_all(
            stack, victim, [(EVENT_SIGNAL, decision), (EVENT_SIGNAL, decision | {"target": pause["pauseId"]})]
        )
        assert victim.pause() == pause
    assert receiver.calls == []


def test_a_pending_rejection_cannot_be_turned_into_an_approval(new_stack, receiver):
    stack = new_stack(PAUSEGATE_ANSWER_SECONDS=0.5).start()
    run = stack.api.start(flow(approval(), post("pay", receiver.url)))
    run.pause()
    stack.worker.kill()
    assert run.vote(verb="reject").status == 202
    [(stored,)] = stack.sql("SELECT event FROM pausegate_inbox WHERE status = 'pending'")

    stack.temporal.signal(run.id, EVENT_SIGNAL, raw(stored.replace('"reject"', '"approve"').encode()))
    stack.worker.start()

    run.reaches("refused")
    assert receiver.calls == []


def test_a_raw_signal_ends_a_wait_of_its_name_under_the_doors_validation(stack):
    schema = {"inputSchema": {"n": {"type": "number", "required": True}}}
    run = stack.api.start(flow(wait("one", **schema), wait("two", "other"), outputs=["n"]))

    send_all(
        stack,
        run,
        [("go", {"n": "seven"}), ("go", {"n": 1, "$runId": "x"}), ("go", None), ("stop", {"n": 1})],
    )
    assert run.pause()["nodeId"] == "one"
    send_all(stack, run, [("go", {"n": 7})])
    assert run.pause()["nodeId"] == "two"
    stack.temporal.signal(run.id, "other", {"inputs": {"extra": 1}})

    assert run.reaches("completed")["output"]["n"] == 7


def test_a_workflow_started_by_hand_runs_nothing(stack, receiver):
    run = stack.api.start(flow(approval(), post("pay", receiver.url)))
    before = run.read()

    stack.temporal.call(
        lambda client: client.execute_workflow(
            WORKFLOW, run.id, id=f"not-{run.id}", task_queue=stack.task_queue
        )
    )

    assert run.read() == before


@workflow.defn
class Intruder:
    @workflow.run
    async def run(self, queue: str, activity: str, argument: str) -> str:
        try:
            await workflow.execute_activity(
                activity,
                argument,
                task_queue=queue,
                start_to_close_timeout=timedelta(seconds=30),
                retry_policy=RetryPolicy(maximum_attempts=1),
            )
        except ActivityError as error:
            return str(error.cause)
        return "ran"


def test_another_workflow_cannot_use_the_activities(stack, receiver):
    receiver.gate.clear()
    run = stack.api.start(flow(wait(), post("pay", receiver.url)))
    stack.temporal.signal(run.id, "go")
    eventually(lambda: receiver.calls)
    before = run.read()

    async def intrude(client):
        queue = uuid.uuid4().hex
        calls = [(CHECKPOINT, "{}"), (DISPATCH, before["dispatches"][0]["id"]), (OPEN_APPROVAL, "pause_x")]
        async with Worker(
            client, task_queue=queue, workflows=[Intruder], workflow_runner=UnsandboxedWorkflowRunner()
        ):
            return [
                await client.execute_workflow(
                    Intruder.run, args=[stack.task_queue, *call], id=queue, task_queue=queue
                )
                for call in calls
            ]

    assert stack.temporal.call(intrude) == ["The checkpoint runs only as a local activity", "ran", "ran"]
    assert run.read() == before
    assert len(receiver.calls) == 1


def test_a_reset_to_any_point_repeats_no_write_and_no_approval(stack, receiver):
    steps = wait("one"), approval(), post("pay", receiver.url), wait("two"), wait("three"), mark("done")
    run = stack.api.start(flow(*steps))
    stack.temporal.signal(run.id, "go")
    eventually(lambda: run.pause()["nodeId"] == "gate")
    run.vote()
    before, history = run.read(), stack.temporal.history(run.id)
    points = [
        event.event_id
        for event in history.events
        if event.event_type == EventType.EVENT_TYPE_WORKFLOW_TASK_COMPLETED
    ]
    assert len(points) >= 4

    for point in points:
        request = ResetWorkflowExecutionRequest(
            namespace="default",
            workflow_execution=WorkflowExecution(workflow_id=run.id, run_id=history.run_id),
            workflow_task_finish_event_id=point,
            request_id=uuid.uuid4().hex,
        )
        stack.temporal.call(
            lambda client, request=request: client.workflow_service.reset_workflow_execution(request)
        )
        until_handled(stack, run)
        assert run.read() == before

    run.resume()
    assert run.resume().data["output"] == {"trail": "done;"}
    assert len(receiver.calls) == 1


def test_cancelling_the_workflow_in_temporal_cancels_the_run(stack):
    run = stack.api.start(flow(approval()))
    request = run.request_path()

    stack.temporal.call(lambda client: client.get_workflow_handle(run.id).cancel())

    assert run.reaches("cancelled")["error"] == "Cancelled in Temporal"
    assert stack.api.get("admin", request).body["status"] == "cancelled"


def test_a_terminated_workflow_goes_on_from_sql_when_it_is_started_again(stack):
    run = stack.api.start(flow(mark("before"), wait(), mark("after")))
    stack.temporal.call(lambda client: client.get_workflow_handle(run.id).terminate())
    assert run.resume().status == 202

    stack.temporal.call(
        lambda client: client.execute_workflow(WORKFLOW, run.id, id=run.id, task_queue=stack.task_queue)
    )

    assert run.read()["output"] == {"trail": "before;after;"}
