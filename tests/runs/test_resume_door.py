from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.rig.api import Run
from tests.rig.flows import approval, assign, edge, flow, mark, screen, timer, wait

CITY = {"name": "city", "type": "text", "required": True}


def assert_refused(run, reply, status, reason, code):
    before = run.read()
    answer = reply()
    assert (*answer.refusal, answer.error["code"]) == (status, reason, code)
    assert run.read() == before
    return answer


@pytest.mark.parametrize("user", ["starter", "clerk", "admin", "key"])
def test_nobody_can_resume_an_approval(stack, user):
    run = stack.api.start(flow(approval(), mark("paid")))
    stack.add_key("key", run.flow)

    for body in ({}, {"branchLabel": "approve"}, {"pauseId": run.pause()["pauseId"]}):
        assert_refused(
            run, lambda body=body: run.resume(user, **body), 403, "PERMISSION_DENIED", "PERMISSION_DENIED"
        )


@pytest.mark.parametrize("pause", [wait(), screen("ask", waitForInput=True)], ids=["wait", "screen"])
def test_an_open_pause_takes_its_starter_an_admin_or_a_granted_key_and_nobody_else(stack, pause):
    name = stack.api.publish(flow(pause, mark("after")))
    granted, other = stack.add_key("granted", name), stack.add_key("other", "another_flow")

    for user in ("starter", "admin", granted):
        run = stack.api.start(name)
        for stranger in ("outsider", other):
            assert run.resume(stranger).refusal == (403, "PERMISSION_DENIED")
        assert run.resume(user).data["output"] == {"trail": "after;"}


def test_only_an_admin_or_a_granted_key_cuts_a_timer_short(stack):
    name = stack.api.publish(flow(timer("nap", "P1D"), mark("woke")))

    for user in ("admin", stack.add_key("granted", name)):
        run = stack.api.start(name)
        assert_refused(run, run.resume, 403, "PERMISSION_DENIED", "PERMISSION_DENIED")
        assert run.resume(user).data["output"] == {"trail": "woke;"}


def test_bad_screen_answers_are_refused_naming_each_field(api):
    run = api.start(flow(screen("ask", CITY, {"name": "nights", "type": "number"}), outputs=["city"]))

    reply = assert_refused(
        run,
        lambda: run.resume(inputs={"nights": "two", "price": 0}),
        400,
        "INVALID_SCREEN_INPUT",
        "VALIDATION_ERROR",
    )

    assert {field["field"] for field in reply.error["details"]["fields"]} == {"city", "nights", "price"}
    assert run.resume(inputs={"city": "Bern"}).data["output"]["city"] == "Bern"


@pytest.mark.parametrize(
    "body",
    [
        {"inputs": {"fine": 1, "$runId": "other"}},
        {"inputs": {"record": {}}},
        {"inputs": {"total": 1}},
        {"inputs": {"sum.total": 1}},
        {"output": {"$done": True}},
        {"branchLabel": "aprove"},
    ],
    ids=str,
)
def test_a_resume_cannot_write_a_reserved_or_protected_variable(api, body):
    run = api.start(flow(assign("sum", total=900), wait()))

    assert_refused(run, lambda: run.resume(**body), 400, "INVALID_SIGNAL", "VALIDATION_ERROR")


def test_a_missing_pause_says_whether_it_never_existed_finished_or_was_cancelled(api):
    name = api.publish(flow(wait()))
    finished, cancelled, paused = api.start(name), api.start(name), api.start(name)
    finished.resume()
    cancelled.cancel()
    under_another_flow = Run(api, api.publish(flow(wait())), paused.id)

    for reply, words in [
        (Run(api, name, "run_missing").resume(), "never existed"),
        (under_another_flow.resume(), "never existed"),
        (paused.resume(pauseId="pause_missing"), "never existed"),
        (finished.resume(), "finished"),
        (cancelled.resume(), "cancelled"),
    ]:
        assert (*reply.refusal, reply.error["code"]) == (404, "RUN_NOT_FOUND", "RESOURCE_NOT_FOUND")
        assert words in reply.error["message"]
    assert paused.read()["status"] == "paused"


def test_a_resume_that_names_its_pause_never_ends_the_next_one(api):
    run = api.start(flow(wait("one"), wait("two")))
    first = run.pause()["pauseId"]
    run.resume(pauseId=first)

    reply = assert_refused(run, lambda: run.resume(pauseId=first), 404, "RUN_NOT_FOUND", "RESOURCE_NOT_FOUND")

    assert "finished" in reply.error["message"]


def test_with_several_pauses_open_a_resume_names_one(api):
    nodes = wait("a", "first"), wait("b", "second"), wait("c", "third"), mark("x"), mark("y"), mark("z")
    edges = [edge("start", name) for name in "abc"] + [edge(*pair) for pair in ("ax", "by", "cz")]
    run = api.start(flow(*nodes, edges=edges))

    reply = assert_refused(run, run.resume, 409, "AMBIGUOUS_PAUSE", "AMBIGUOUS_PAUSE")
    pause_ids = {pause["nodeId"]: pause["pauseId"] for pause in reply.error["details"]["pauses"]}

    assert run.resume(signal="third").data["status"] == "paused"
    assert run.resume(nodeId="b").data["status"] == "paused"
    assert run.resume(pauseId=pause_ids["a"]).data["output"] == {"trail": "z;y;x;"}


def test_a_repeated_resume_gets_the_first_answer_and_leaves_the_next_pause_alone(api):
    run = api.start(flow(wait("one"), wait("two")))

    with ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(lambda _: run.resume(key="k", inputs={"n": 1}), range(8)))

    assert all(reply.status == 200 and reply.body == replies[0].body for reply in replies)
    assert run.pause()["nodeId"] == "two"
    assert_refused(
        run,
        lambda: run.resume(key="k", inputs={"n": 2}),
        422,
        "IDEMPOTENCY_KEY_REUSED",
        "IDEMPOTENCY_KEY_REUSED",
    )
    run.resume()
    assert run.resume(key="k", inputs={"n": 1}).body == replies[0].body


def test_a_refused_resume_does_not_use_up_its_key(api):
    run = api.start(flow(screen("ask", CITY)))

    assert run.resume(key="k").status == 400
    assert run.resume(key="k", inputs={"city": "Bern"}).status == 200


def test_one_callers_key_does_not_open_anothers_answer(api):
    run = api.start(flow(wait("one"), wait("two")))
    run.resume(key="k")

    assert run.resume("outsider", key="k").refusal == (403, "PERMISSION_DENIED")


def test_a_resume_racing_a_cancel_gives_one_outcome(api):
    name = api.publish(flow(wait(), mark("after")))

    for _ in range(8):
        run = api.start(name)
        with ThreadPoolExecutor(2) as pool:
            resuming, cancelling = pool.submit(run.resume), pool.submit(run.cancel)
        outcome = resuming.result().status, cancelling.result().data["cancelled"], run.read()["status"]
        assert outcome in [(200, False, "completed"), (404, True, "cancelled")]
