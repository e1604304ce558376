import json
import time

import pytest

from tests.rig.flows import assign, attempt, edge, flow, mark, post, wait
from tests.rig.processes import eventually


def answer(content, status=200, **headers):
    return (
        status,
        {name.replace("_", "-"): value for name, value in headers.items()},
        json.dumps(content).encode(),
    )


def paying(url, **config):
    return flow(post("pay", url, **config), assign("keep", made="{pay.downstreamId}"), outputs=["made"])


def looking(url, settle="PT0.1S", **more):
    return {
        "lookup": {"url": url + "/find?ref={$idempotencyKey}", "idPath": "items.0.id", "settle": settle},
        **more,
    }


def methods(receiver):
    return [call.method for call in receiver.calls]


def resolve(run, outcome, user="admin", **body):
    dispatch_id = run.read()["dispatches"][0]["id"]
    return run.api.post(
        user, f"/dispatches/{dispatch_id}/resolve", {"outcome": outcome, "reason": "Asked the bank", **body}
    )


def test_the_key_goes_where_the_node_says_and_the_id_comes_from_where_it_says(api, receiver):
    receiver.script = [answer({"data": [{"number": 2**63}]})]
    rules = {"header": "X-Request-Id", "idPath": "data.0.number"}

    run = api.start(paying(receiver.url, body={"ref": "{$idempotencyKey}"}, idempotency=rules))

    [call], [dispatch] = receiver.calls, run.read()["dispatches"]
    assert call.headers["x-request-id"] == call.json["ref"] == dispatch["key"]
    assert "idempotency-key" not in call.headers
    assert run.first.data["output"]["made"] == dispatch["downstreamId"] == str(2**63)


def test_inside_the_window_the_same_bytes_go_again_whatever_the_answers(api, receiver):
    receiver.script = ["drop", 409, 503]

    run = api.start(paying(receiver.url, body="{NOW()}", idempotency={"window": "PT1H"}))

    assert [line["verdict"] for line in run.reaches("completed")["dispatches"][0]["attemptLog"]] == [
        "unknown",
        "not_applied",
        "unknown",
        "applied",
    ]
    assert len({(call.headers["idempotency-key"], call.body) for call in receiver.calls}) == 1


@pytest.mark.parametrize("method", ["POST", "PUT"])
def test_past_the_window_nothing_is_sent(api, receiver, method):
    receiver.script = [answer({}, 503, retry_after=2)]

    run = api.start(paying(receiver.url, method=method, idempotency={"window": "PT2S"}))

    assert (run.pause()["kind"], len(receiver.calls)) == ("unknown_outcome", 1)


def test_a_lookup_that_finds_it_completes_the_node(api, receiver):
    receiver.script = [500, 503, (200, {}, b"<html>Sign in</html>"), answer({"items": [{"id": "inv-7"}]})]

    run = api.start(paying(receiver.url, idempotency=looking(receiver.url)))

    assert run.reaches("completed")["output"]["made"] == "inv-7"
    assert methods(receiver) == ["POST", "GET", "GET", "GET"]
    assert receiver.calls[1].path == f"/find?ref={receiver.calls[0].headers['idempotency-key']}"


@pytest.mark.parametrize("empty", [404, answer({"items": []})])
def test_an_empty_lookup_counts_only_once_the_attempt_and_the_settling_time_are_over(api, receiver, empty):
    receiver.script = ["drop", empty, empty, empty, empty]
    name, began = (
        api.publish(paying(receiver.url, timeoutMs=2000, idempotency=looking(receiver.url, "PT0.8S"))),
        time.monotonic(),
    )

    api.start(name)

    assert eventually(lambda: methods(receiver).count("POST") == 2)
    assert time.monotonic() - began > 2.8
    assert methods(receiver)[1:3] == ["GET", "GET"]


def test_a_lookup_with_a_blank_reference_stops_the_write_before_it_is_sent(api, receiver):
    rules = {"lookup": {"url": receiver.url + "?ref={missing}", "idPath": "id"}}

    assert (api.start(paying(receiver.url, idempotency=rules)).first.status, receiver.calls) == (400, [])


def test_a_blind_resend_is_listed_until_someone_has_reconciled_it(api, receiver):
    receiver.script = ["drop"]
    run = api.start(paying(receiver.url, idempotency={"onUnknown": "resend"}))

    def listed():
        return run.id in [
            each["runId"]
            for each in api.get("admin", "/dispatches", possibleDuplicate=True).data["dispatches"]
        ]

    assert (run.read()["status"], len(receiver.calls), listed()) == ("completed", 2, True)
    assert resolve(run, "reconciled").status == 200
    assert not listed()


def test_a_finding_about_an_earlier_attempt_settles_no_later_one(api, receiver):
    receiver.script = ["drop", "drop"]
    run = api.start(paying(receiver.url))
    assert resolve(run, "did_not_happen", attempts=1).status == 200
    eventually(lambda: len(receiver.calls) == 2 and run.read()["status"] == "paused")

    assert resolve(run, "did_not_happen", attempts=1).status == 409
    assert (run.pause()["kind"], len(receiver.calls)) == ("unknown_outcome", 2)


def test_durable_retries_what_was_surely_not_applied_and_nothing_else(api, receiver):
    receiver.script = [answer({}, 429, retry_after=1), 408, 500]
    began = time.monotonic()

    run = api.start(paying(receiver.url, durable=True))

    assert time.monotonic() - began > 2
    assert (run.pause()["kind"], len(receiver.calls)) == ("unknown_outcome", 3)


def test_a_long_retry_after_shows_as_a_pause_that_a_declared_retry_respects(api, receiver):
    receiver.script = [answer({}, 429, retry_after=3600)]
    run = api.start(
        flow(attempt("guarded", post("pay", receiver.url), retry={"maxRetries": 1, "backoffMs": 1}))
    )

    assert (run.pause()["kind"], run.pause()["waitsForever"], len(receiver.calls)) == ("held", False, 1)
    assert run.cancel().data == {"runId": run.id, "cancelled": True}
    assert run.read()["dispatches"][0]["status"] == "abandoned"


def parked(api, receiver):
    receiver.script = ["drop"]
    guarded = attempt("guarded", post("pay", receiver.url), retry={"maxRetries": 1, "backoffMs": 1})
    edges = [edge("start", "guarded"), edge("guarded", "keep"), edge("guarded", "handled", type="fault")]
    run = api.start(
        flow(
            guarded,
            assign("keep", trail="{pay.downstreamId}"),
            mark("handled"),
            edges=edges,
            defaults={"amount": 5},
        )
    )
    assert run.pause()["kind"] == "unknown_outcome"
    return run


@pytest.mark.parametrize(
    ("outcome", "calls", "trail"),
    [("happened", 1, "inv-7"), ("did_not_happen", 2, "made-"), ("fail", 1, "handled;")],
)
def test_an_operator_settles_a_parked_write_once_and_is_audited(api, receiver, outcome, calls, trail):
    run, body = parked(api, receiver), {"downstreamId": "inv-7"} if outcome == "happened" else {}
    [listed] = [
        each
        for each in api.get("admin", "/dispatches", status="unknown").data["dispatches"]
        if each["runId"] == run.id
    ]
    assert (listed["body"], listed["attemptLog"][0]["verdict"]) == ('{"amount":5}', "unknown")
    assert [
        resolve(run, outcome, "starter", **body).status,
        resolve(run, outcome, **body | {"reason": " "}).status,
    ] == [403, 400]

    assert [resolve(run, outcome, **body).status for _ in range(2)] == [200, 409]

    assert run.reaches("completed")["output"]["trail"].startswith(trail)
    assert (len(receiver.calls), len({call.headers["idempotency-key"] for call in receiver.calls})) == (
        calls,
        1,
    )
    [row] = api.get("admin", f"{run.path}/evidence").data["receipt"]["audit"]
    assert (row["action"], row["actor_id"], row["comment"], row["detail"]["outcome"]) == (
        "resolve_dispatch",
        "admin",
        "Asked the bank",
        outcome,
    )


def test_the_command_line_lists_shows_and_resolves(stack, receiver):
    run = parked(stack.api, receiver)
    dispatch_id = run.pause()["dispatchId"]

    assert dispatch_id in stack.remote("dispatch", "list").stdout
    assert json.loads(stack.remote("dispatch", "show", dispatch_id).stdout)["url"] == receiver.url
    assert (
        stack.remote(
            "dispatch", "resolve", dispatch_id, "happened", "--id", "inv-7", "--reason", "Seen"
        ).returncode
        == 0
    )

    assert run.reaches("completed")["output"]["trail"] == "inv-7"


def test_a_cancel_reports_a_write_in_flight_and_its_answer_is_still_recorded(stack, receiver):
    receiver.gate.clear()
    run = stack.api.start(flow(wait(), post("pay", receiver.url), post("next", receiver.url)))
    stack.temporal.signal(run.id, "go")
    eventually(lambda: receiver.calls)

    reply = run.cancel().data
    receiver.gate.set()

    assert (reply["cancelled"], [write["status"] for write in reply["unsettledWrites"]]) == (
        True,
        ["sending"],
    )
    assert eventually(lambda: run.read()["dispatches"][0].get("downstreamId"))
    assert (run.read()["status"], len(receiver.calls)) == ("cancelled", 1)


def test_a_write_of_a_cancelled_run_can_be_settled_and_is_never_sent_again(api, receiver):
    run = parked(api, receiver)
    assert run.cancel().data["unsettledWrites"][0]["inDoubt"] is True

    assert resolve(run, "did_not_happen").data["status"] == "abandoned"
    assert len(receiver.calls) == 1


def test_a_trickling_answer_ends_at_the_attempts_time_limit(api, new_bank):
    bank = new_bank(answers="slowly")

    assert "1200 ms" in api.start(paying(bank.url, timeoutMs=1200)).pause()["problem"]


def test_a_redirected_lookup_shows_nothing(api, receiver):
    receiver.script = [
        "drop",
        *[(302, {"location": "/login"}, b"")] * 2,
        answer({"items": [{"id": "found"}]}),
    ]

    done = api.start(paying(receiver.url, timeoutMs=2000, idempotency=looking(receiver.url))).reaches(
        "completed"
    )

    assert (done["output"]["made"], methods(receiver).count("POST")) == ("found", 1)
    assert "/login" not in [call.path for call in receiver.calls]


@pytest.mark.parametrize("blank", ["", None])
def test_a_blank_reference_fails_before_anything_is_sent(api, receiver, blank):
    rules = {"lookup": {"url": receiver.url + "/find?ref={number}", "idPath": "items.0.id"}}

    run = api.start(flow(post("pay", receiver.url, idempotency=rules), inputs=["number"]), {"number": blank})

    assert (run.read()["status"], receiver.calls) == ("failed", [])


def test_a_form_may_name_its_charset(api, receiver):
    headers = {"Content-Type": "application/x-www-form-urlencoded; charset=utf-8"}

    api.start(
        paying(
            receiver.url, bodyFormat="form", body={"a": 1}, headers=headers, idempotency=looking(receiver.url)
        )
    )

    assert [call.body for call in receiver.calls] == [b"a=1"]
