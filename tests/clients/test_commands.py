import json

from tests.rig.flows import approval, flow, post, wait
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
