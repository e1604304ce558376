import secrets

from pausegate.runs.signals import MAX_HELD
from tests.rig.flows import approval, assign, edge, flow, loop, mark, node, screen, subflow, wait
from tests.rig.processes import eventually


def send(run, name="go", user="starter", key=None, **inputs):
    return run.api.post(user, f"/automation/signals/{name}", {"runId": run.id, "inputs": inputs}, key=key)


def test_a_business_key_names_one_live_run_and_is_free_again_afterwards(api):
    name, key = api.publish(flow(wait(), outputs=["doc"])), secrets.token_hex(4)

    def trigger():
        return api.post("starter", f"/automation/{name}/trigger", {"businessKey": key})

    def signal(user):
        return api.post(user, "/automation/signals/go", {"businessKey": key, "inputs": {"doc": "w9"}})

    assert trigger().data["status"] == "paused"
    assert trigger().refusal == (409, "BUSINESS_KEY_IN_USE")
    assert signal("outsider").refusal == (403, "PERMISSION_DENIED")
    assert signal("starter").data["output"]["doc"] == "w9"
    assert signal("starter").refusal == (404, "RUN_NOT_FOUND")
    assert trigger().data["status"] == "paused"


def test_early_signals_are_held_and_each_is_consumed_once_in_order(api):
    body = [wait(inputSchema={"n": {"type": "number"}}), assign("note", trail="{trail}{n};")]
    run = api.start(flow(screen("ask", waitForInput=True), loop("each", [1, 2, 3], *body)))

    replies = [send(run, n=1, key="first"), send(run, n=1, key="first"), send(run, n=2)]

    assert [(reply.status, reply.data["status"]) for reply in replies] == [(202, "held")] * 3
    assert run.pause()["nodeId"] == "ask"
    assert run.resume().data["status"] == "paused"
    assert send(run, n=3).data["output"]["trail"] == "1;2;3;"


def test_a_signal_never_ends_an_approval_or_a_screen(api):
    run = api.start(flow(approval("go"), screen("docs", waitForInput=True), wait(signal="docs")))

    assert send(run, "go", "admin").refusal == (400, "INVALID_SIGNAL")
    assert send(run, "docs", "admin").data["status"] == "held"
    run.vote()
    assert run.pause()["nodeId"] == "docs"


def test_an_early_signal_is_checked_when_it_is_sent(api):
    run = api.start(
        flow(screen("ask", waitForInput=True), wait(inputSchema={"n": {"type": "number", "required": True}}))
    )

    assert send(run, n="one").refusal == (400, "INVALID_SIGNAL")
    assert "did you mean 'go'" in send(run, "goo").error["message"]
    assert "heldSignals" not in run.read()


def test_held_signals_are_bounded_and_expire(stack):
    run = stack.api.start(flow(screen("ask", waitForInput=True), wait()))
    assert {send(run).status for _ in range(MAX_HELD)} == {202}
    assert send(run).refusal == (429, "TOO_MANY_SIGNALS")

    stack.sql("UPDATE pausegate_inbox SET expires_at = created_at WHERE run_id = :id", id=run.id)

    assert run.resume().data["status"] == "paused"
    assert {signal["status"] for signal in run.read()["heldSignals"]} == {"expired"}


def test_a_signal_to_a_parent_reaches_the_wait_in_its_child(api):
    child = api.publish(flow(wait(), outputs=["doc"]))
    run = api.start(flow(subflow("sub", child, outputVariable="got"), outputs=["got"]))

    assert send(run, doc="w9").data["output"]["got"]["doc"] == "w9"


def test_a_deadline_fires_by_itself_and_no_caller_can_take_its_edge(api):
    hold = node(
        "hold",
        "wait",
        {"waitEventConfig": {"eventType": "signal", "signalName": "go", "deadline": "{after}"}},
    )
    edges = [edge("start", "hold"), edge("hold", "came"), edge("hold", "late", label="timeout")]
    name = api.publish(flow(hold, mark("came"), mark("late"), edges=edges, inputs=["after"]))
    patient, hasty = api.start(name, {"after": "P1D"}), api.start(name, {"after": "PT0.3S"})

    assert patient.pause()["waitsForever"] is False
    assert patient.resume("admin", branchLabel="timeout").refusal == (400, "INVALID_SIGNAL")
    assert send(patient).data["output"]["trail"] == "came;"
    assert eventually(lambda: hasty.read().get("output"))["trail"] == "late;"
