import hashlib
import hmac
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from pausegate.dispatch.sender import MAX_RESPONSE_BYTES
from tests.rig.flows import assign, edge, flow, mark, node, post, wait
from tests.rig.ports import free_port
from tests.rig.processes import eventually


def assert_parked(run, words):
    pause = run.pause()
    assert pause["kind"] == "unknown_outcome"
    assert words in pause["problem"]
    assert run.read()["dispatches"][0]["status"] == "unknown"


def test_the_key_is_stored_before_the_attempt_and_differs_by_run_node_and_visit(api, receiver):
    edges = [edge("start", "hold"), edge("hold", "a"), edge("a", "b"), edge("b", "hold", type="back")]
    name = api.publish(flow(wait(), post("a", receiver.url), post("b", receiver.url), edges=edges))
    run = api.start(name)

    receiver.gate.clear()
    with ThreadPoolExecutor(1) as pool:
        pool.submit(run.resume)
        eventually(lambda: receiver.calls)
        [stored] = run.read()["dispatches"]
        receiver.gate.set()
    run.resume()
    api.start(name).resume()

    keys = [call.headers["idempotency-key"] for call in receiver.calls]
    assert (stored["key"], stored["status"]) == (keys[0], "sending")
    assert len(set(keys)) == len(keys) == 6


@pytest.mark.parametrize(
    ("answer", "words"),
    [(500, "HTTP 500"), ("drop", "disconnected"), ((307, {"location": "/again"}, b""), "HTTP 307")],
    ids=["server error", "dropped", "redirect"],
)
def test_a_post_whose_outcome_is_unknown_parks_the_run_and_is_not_sent_again(api, receiver, answer, words):
    receiver.script = [answer]
    run = api.start(flow(post("pay", receiver.url), mark("paid")))

    assert_parked(run, words)
    assert run.resume("admin").refusal == (403, "PERMISSION_DENIED")
    assert run.cancel().data["cancelled"] is True
    assert run.read()["dispatches"][0]["status"] == "unknown"
    assert len(receiver.calls) == 1


def test_a_post_that_times_out_parks_the_run(api, receiver):
    receiver.gate.clear()

    assert_parked(api.start(flow(post("pay", receiver.url, timeoutMs=1500))), "1500 ms")
    assert len(receiver.calls) == 1


def test_a_write_that_was_surely_not_applied_fails_the_node(api, receiver):
    receiver.script = [429]
    urls = [receiver.url, f"http://127.0.0.1:{free_port()}"]

    for run in [api.start(flow(post("pay", url))) for url in urls]:
        assert run.first.refusal == (400, "FLOW_FAILED")
        assert run.read()["dispatches"][0]["status"] == "failed"
    assert len(receiver.calls) == 1


def test_a_put_is_sent_again_with_the_same_key_and_bytes(api, receiver):
    receiver.script = ["drop", 503]

    run = api.start(flow(post("put", receiver.url, method="PUT", body={"at": "{NOW()}"})))

    assert run.read()["status"] == "completed"
    assert len(receiver.calls) == 3
    assert len({(call.headers["idempotency-key"], call.body) for call in receiver.calls}) == 1


def test_after_an_unknown_attempt_a_refusal_proves_nothing(api, receiver):
    receiver.script = ["drop", 404, 404, 404]

    assert_parked(api.start(flow(post("remove", receiver.url, method="DELETE"))), "HTTP 404")


def test_a_worker_killed_after_the_send_leaves_one_artefact_and_a_run_that_says_why(new_stack, receiver):
    stack = new_stack(PAUSEGATE_ANSWER_SECONDS=0.2).start()
    receiver.gate.clear()
    run = stack.api.start(flow(post("pay", receiver.url), mark("paid")))
    eventually(lambda: receiver.calls)

    stack.worker.kill()
    receiver.gate.set()
    stack.worker.start()

    assert_parked(run, "worker stopped")
    assert len(receiver.calls) == 1


def test_a_late_answer_from_a_frozen_worker_settles_the_parked_write(new_stack, receiver):
    stack = new_stack(PAUSEGATE_ANSWER_SECONDS=0.2).start()
    receiver.gate.clear()
    run = stack.api.start(flow(post("pay", receiver.url, timeoutMs=120_000), mark("paid")))
    eventually(lambda: receiver.calls)

    stack.worker.send(signal.SIGSTOP)
    receiver.gate.set()
    stack.new_worker().start()
    assert_parked(run, "worker stopped")
    stack.worker.send(signal.SIGCONT)

    assert run.reaches("completed")["output"] == {"trail": "paid;"}
    assert len(receiver.calls) == 1


def test_a_run_that_fails_waits_for_its_write_in_flight(stack, receiver):
    receiver.gate.clear()
    nodes = (
        wait("first", "begin"),
        post("pay", receiver.url),
        mark("paid"),
        wait(),
        node("no", "end", outcome="refused"),
    )
    edges = [
        edge("start", "first"),
        edge("first", "pay"),
        edge("pay", "paid"),
        edge("start", "hold"),
        edge("hold", "no"),
    ]
    run = stack.api.start(flow(*nodes, edges=edges))
    stack.temporal.signal(run.id, "begin")
    eventually(lambda: receiver.calls)

    stack.temporal.signal(run.id, "go")
    eventually(lambda: run.read()["waitingFor"] == [])
    assert run.read()["status"] == "running"
    receiver.gate.set()

    refused = run.reaches("refused")
    assert refused["dispatches"][0]["status"] == "succeeded"
    assert "paid" not in [step["nodeId"] for step in refused["steps"]]


@pytest.mark.parametrize(
    ("body", "response"),
    [(b"plain text", "plain text"), (b'{"n": 1}', {"n": 1}), (b"", None), (b"a\0\xff", "a\ufffd\ufffd")],
)
def test_the_answer_is_kept_whether_it_is_json_or_text(api, receiver, body, response):
    receiver.script = [(201, {}, body)]
    run = api.start(flow(post("pay", receiver.url), assign("keep", got="{pay.response}"), outputs=["got"]))

    assert run.first.data["output"]["got"] == response


def test_a_2xx_with_an_oversized_body_still_completes_the_write(api, receiver):
    receiver.script = [(200, {}, b"x" * (MAX_RESPONSE_BYTES + 1))]
    run = api.start(
        flow(post("pay", receiver.url), assign("keep", why="{pay.responseError}"), outputs=["why"])
    )

    assert "larger than" in run.first.data["output"]["why"]


def test_values_stay_text_in_the_url_and_headers_and_the_body_is_signed(api, receiver):
    config = {"headers": {"X-Note": "{note}"}, "signingSecret": "s3cret"}
    api.start(
        flow(post("pay", receiver.url + "/a/{note}?q={note}", **config), inputs=["note"]),
        {"note": "../x?y=1&z\r\nA: b"},
    )

    [call] = receiver.calls
    assert call.path == "/a/..%2Fx%3Fy%3D1%26z%0D%0AA%3A%20b?q=..%2Fx%3Fy%3D1%26z%0D%0AA%3A%20b"
    assert "a" not in call.headers
    assert call.headers["content-type"] == "application/json"
    assert (
        call.headers["x-objectstack-signature"]
        == "sha256=" + hmac.new(b"s3cret", call.body, hashlib.sha256).hexdigest()
    )


def test_a_read_follows_a_redirect_but_leaves_its_headers_behind(api, receiver):
    elsewhere = type(receiver)()
    receiver.script = [(302, {"location": elsewhere.url, "set-cookie": "session=1"}, b"")]

    run = api.start(
        flow(node("get", "http", url=receiver.url, headers={"X-Api-Key": "k"}), post("pay", receiver.url))
    )
    elsewhere.close()

    assert run.read()["status"] == "completed"
    assert "x-api-key" not in elsewhere.calls[0].headers
    assert "cookie" not in receiver.calls[1].headers


def test_by_default_a_worker_does_not_call_loopback(new_stack, receiver):
    stack = new_stack(PAUSEGATE_ALLOWED_NETWORKS="").start()

    for url in (receiver.url, receiver.url.replace("127.0.0.1", "localhost")):
        assert "PAUSEGATE_ALLOWED_NETWORKS" in stack.api.start(flow(post("pay", url))).first.error["message"]
    assert receiver.calls == []
