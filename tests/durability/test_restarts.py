import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import httpx
import pytest
from temporalio.api.enums.v1 import EventType

from tests.rig.api import Run
from tests.rig.flows import approval, assign, flow, mark, post, timer, wait
from tests.rig.processes import eventually, start_all


def test_runs_carry_on_after_the_api_the_worker_and_temporal_are_all_killed(
    new_stack, own_temporal, receiver
):
    stack = new_stack(own_temporal).start()
    steps = assign("double", amount="{amount * 2}"), wait(), approval(), post("pay", receiver.url)
    parked = stack.api.start(flow(*steps, inputs=["amount"]), {"amount": 21})
    before = parked.read()
    napping = stack.api.start(flow(timer("nap", "PT8S"), mark("woke")))
    due_at = datetime.fromisoformat(napping.pause()["dueAt"])

    for process in (stack.server, stack.worker, own_temporal):
        process.kill()
    assert stack.sql("SELECT status FROM pausegate_runs") == [("paused",), ("paused",)]
    eventually(lambda: datetime.now(UTC) > due_at)
    restarted_at = datetime.now(UTC)
    start_all(stack.worker, stack.server, own_temporal)

    # Nobody calls anything for this one. Its timer is the one started before the kill, not a new one.
    woken = napping.reaches("completed")
    assert woken["output"] == {"trail": "woke;"}
    assert datetime.fromisoformat(woken["completedAt"]) > restarted_at
    events = [event.event_type for event in own_temporal.history(napping.id).events]
    assert events.count(EventType.EVENT_TYPE_TIMER_STARTED) == 1

    assert parked.read() == before
    assert parked.resume().status in (200, 202)
    assert parked.vote().status in (200, 202)
    parked.reaches("completed")
    assert [call.json for call in receiver.calls] == [{"amount": 42}]


def test_work_accepted_with_no_worker_and_no_temporal_still_happens(new_stack, own_temporal):
    stack = new_stack(own_temporal, PAUSEGATE_ANSWER_SECONDS=2).start()
    name = stack.api.publish(flow(wait(), mark("after")))
    first, second = stack.api.start(name), stack.api.start(name)
    pause_id = first.pause()["pauseId"]
    second.pause()

    stack.worker.kill()
    no_worker = first.resume(key="once")
    assert (no_worker.status, no_worker.data["runId"]) == (202, first.id)
    assert first.resume().refusal == (409, "RESUME_IN_PROGRESS")
    assert first.resume(pauseId=pause_id).refusal == (409, "RESUME_IN_PROGRESS")
    assert first.resume(key="once").body == no_worker.body
    assert first.cancel().data["cancelled"] is False

    own_temporal.kill()
    assert second.resume().status == 202
    third = stack.api.start(name)
    assert (third.first.status, third.read()["status"]) == (202, "pending")
    assert len(stack.api.get("admin", f"/automation/{name}/runs").data["runs"]) == 3

    stack.server.kill()
    start_all(own_temporal, stack.worker)
    eventually(lambda: stack.sql("SELECT count(*) FROM pausegate_runs WHERE status = 'completed'") == [(2,)])
    stack.server.start()
    assert third.pause()["signal"] == "go"
    assert first.resume(key="once").data["output"] == {"trail": "after;"}


def test_killing_the_api_between_a_decisions_commit_and_its_signal_still_moves_the_run_once(
    new_stack, receiver
):
    stack = new_stack()
    # Accepts connections and says nothing, so that a signal sent to it never leaves the API.
    with socket.create_server(("127.0.0.1", 0)) as silent, ThreadPoolExecutor(1) as pool:
        doomed = stack.new_api(TEMPORAL_ADDRESS=f"127.0.0.1:{silent.getsockname()[1]}").launch()
        stack.start()
        run = stack.api.start(flow(approval(), post("pay", receiver.url), inputs=["amount"]), {"amount": 5})
        request = run.request_path()
        assert doomed.ready().client.document
        voting = pool.submit(doomed.client.post, "clerk", f"{request}/approve", {})
        silent.settimeout(60)
        with silent.accept()[0]:
            doomed.kill()
        with pytest.raises(httpx.TransportError):
            voting.result()
    assert stack.api.get("clerk", request).body["status"] == "approved"

    run.reaches("completed")
    assert len(receiver.calls) == 1
    actions = stack.api.get("admin", f"{request}/actions").data
    assert [action["action"] for action in actions] == ["submit", "approve"]


def test_on_sigterm_the_worker_finishes_its_write_and_the_api_its_answer(new_stack, receiver):
    stack = new_stack().start()
    name = stack.api.publish(flow(post("pay", receiver.url), mark("paid")))
    receiver.gate.clear()
    with ThreadPoolExecutor(3) as pool:
        triggering = pool.submit(stack.api.trigger, name)
        eventually(lambda: receiver.calls)
        stopping = [pool.submit(process.stop, signal.SIGTERM) for process in (stack.server, stack.worker)]
        stack.new_worker().start()
        receiver.gate.set()

        assert triggering.result().data["output"] == {"trail": "paid;"}
        assert [stop.result() for stop in stopping] == [0, 0]
    assert len(receiver.calls) == 1
    assert "Traceback" not in stack.server.log.read_text() + stack.worker.log.read_text()


def test_of_50_simultaneous_resumes_through_two_api_processes_one_wins(new_stack, receiver):
    stack = new_stack()
    other = stack.new_api().launch()
    clients = [stack.start().api, other.ready().client]
    name = stack.api.publish(flow(wait(), post("pay", receiver.url), outputs=["amount"]))
    assert all(client.document for client in clients)

    for _ in range(3):
        receiver.calls.clear()
        run = stack.api.start(name)
        begin = time.monotonic() + 0.3

        def resume(number, run=run, begin=begin):
            time.sleep(max(0, begin - time.monotonic()))
            return Run(clients[number % 2], name, run.id).resume(inputs={"amount": number})

        with ThreadPoolExecutor(50) as pool:
            replies = list(pool.map(resume, range(50)))

        [winner] = [number for number, reply in enumerate(replies) if reply.status == 200]
        losers = {reply.refusal for reply in replies if reply.status != 200}
        assert losers <= {(409, "RESUME_IN_PROGRESS"), (404, "RUN_NOT_FOUND")}
        assert replies[winner].data["output"]["amount"] == winner
        assert [call.json for call in receiver.calls] == [{"amount": winner}]


def test_runs_that_have_left_a_small_cache_go_on_with_their_variables(new_stack):
    api = new_stack(PAUSEGATE_CACHED_WORKFLOWS=10).start().api
    name = api.publish(flow(wait(), inputs=["number"], outputs=["number"]))
    runs = [api.start(name, {"number": number}) for number in range(25)]

    assert [run.resume().data["output"]["number"] for run in runs] == list(range(25))
