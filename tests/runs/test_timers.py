from datetime import UTC, datetime, timedelta

from temporalio.api.enums.v1 import EventType

from tests.rig.flows import edge, flow, mark, timer, wait
from tests.rig.processes import eventually


def event_types(stack, run):
    return [event.event_type for event in stack.temporal.history(run.id).events]


def test_a_timer_fires_by_itself_and_not_before_it_is_due(api):
    run = api.start(flow(timer("nap", "PT1S"), mark("woke")))
    due_at = run.first.data["waitingFor"][0]["dueAt"]

    assert run.reaches("completed")["completedAt"] >= due_at


def test_a_timer_that_was_cut_short_never_fires(stack):
    run = stack.api.start(flow(timer("nap", "PT4S"), mark("woke"), wait()))
    due_at = datetime.fromisoformat(run.pause()["dueAt"])
    run.resume("admin")
    before = run.read()

    eventually(lambda: datetime.now(UTC) > due_at + timedelta(seconds=1))

    assert run.read() == before
    assert before["variables"]["trail"] == "woke;"
    assert EventType.EVENT_TYPE_TIMER_CANCELED in event_types(stack, run)
    assert EventType.EVENT_TYPE_TIMER_FIRED not in event_types(stack, run)


def test_cancelling_a_run_ends_its_workflow_and_its_timer(stack):
    run = stack.api.start(flow(timer("nap", "P100Y"), mark("woke")))

    assert run.cancel().data["cancelled"] is True
    stack.temporal.result(run.id)

    assert run.read()["status"] == "cancelled"
    assert EventType.EVENT_TYPE_TIMER_FIRED not in event_types(stack, run)


def test_a_timer_fires_while_another_path_stays_paused(api):
    edges = [edge("start", "nap"), edge("start", "hold"), edge("nap", "woke")]
    run = api.start(flow(timer("nap", "200"), wait(), mark("woke"), edges=edges))

    eventually(lambda: run.read()["variables"]["trail"] == "woke;")

    assert run.pause()["nodeId"] == "hold"
