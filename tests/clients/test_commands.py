import json

from tests.rig.flows import approval, flow, node, post, wait
from tests.rig.processes import run_pausegate


def test_a_run_is_driven_from_the_command_line(stack, receiver, tmp_path):
    def say(*arguments, user="admin"):
        done = stack.remote(*arguments, user=user)
        assert done.returncode == 0, done.stderr
        return done.stdout

    definition = flow(wait(), wait("more", "docs"), approval(), post("pay", receiver.url), inputs=["amount"])
    name, file = definition["name"], tmp_path / "flow.json"
    file.write_text(json.dumps(definition))
    receiver.script = ["drop"]

    say("flows", "publish", file)
    run_id = json.loads(say("runs", "start", name, "--params", '{"amount": 5}', "--json", user="starter"))[
        "runId"
    ]
    assert "signal at hold" in say("runs", "list", "--flow", name)
    assert "docs" in say("resume", name, run_id, user="starter")
    [pause] = json.loads(say("signal", "docs", "--run-id", run_id, "--json", user="starter"))["waitingFor"]

    refused = stack.remote("approvals", "approve", pause["requestId"], user="starter")
    assert (refused.returncode, "Traceback" in refused.stderr) == (1, False)
    assert "is approved" in say("approvals", "approve", pause["requestId"], user="clerk")

    [parked] = json.loads(say("runs", "show", run_id, "--json"))["waitingFor"]
    say("dispatch", "resolve", parked["dispatchId"], "happened", "--id", "7", "--reason", "Asked the bank")
    assert "is completed" in say("runs", "wait", run_id)
    assert len(receiver.calls) == 1


def test_without_a_server_it_says_what_to_set(tmp_path):
    refused = run_pausegate("runs", "list", cwd=tmp_path)

    assert (refused.returncode, "PAUSEGATE_URL" in refused.stderr) == (1, True)


def test_a_runs_own_words_reach_the_terminal_as_text(stack, api):
    name = api.publish(flow(node("no", "end", outcome="refused", message="No: {why}"), inputs=["why"]))

    done = stack.remote("runs", "start", name, "--params", json.dumps({"why": "\x1b]0;title\x07"}))

    assert "title" in done.stdout + done.stderr and "\x1b" not in done.stdout + done.stderr


def test_a_list_keeps_colons_and_says_when_there_is_more(stack, api):
    name = api.publish(flow(wait("a:key:b")))
    _, newest = (api.start(name) for _ in range(2))

    listed = stack.remote("runs", "list", "--flow", name, "--limit", 1).stdout

    assert "a:key:b" in listed and f"--cursor {newest.id}" in listed


def test_a_file_that_cannot_be_read_is_named(stack, tmp_path):
    (broken := tmp_path / "broken.yaml").write_text("name: [")

    assert "broken.yaml" in stack.remote("flows", "publish", broken).stderr
