"""Schemathesis against every route. No worker runs, so no flow that it makes up can call anything."""

import os
import subprocess
import sys

import pytest

from tests.rig.flows import approval, flow, wait

EXAMPLES = os.environ.get("PAUSEGATE_FUZZ_EXAMPLES", "3")


@pytest.mark.timeout(3600)
def test_no_request_is_answered_500(new_stack, tmp_path):
    stack = new_stack(PAUSEGATE_REQUESTS_PER_MINUTE=10**6).start()
    run = stack.api.start(flow(wait(), approval("gate", "admin", "clerk", behavior="unanimous")))
    run.resume()
    known = {
        "name": run.flow,
        "run_id": run.id,
        "request_id": run.pause()["requestId"],
        "object_name": stack.declare(),
    }
    stack.worker.kill()
    server = stack.new_api(PAUSEGATE_ANSWER_SECONDS=0.01).start()
    # The directory is fuzzed with a key, and last, since it can deactivate the admin.
    phases = [("admin", "--exclude-tag"), (stack.add_key("provider", actions=["directory"]), "--include-tag")]
    (tmp_path / "schemathesis.toml").write_text(
        "[parameters]\n" + "".join(f'"path.{key}" = "{known[key]}"\n' for key in known)
    )

    for user, tag in phases:
        command = [
            sys.executable,
            "-m",
            "schemathesis.cli",
            "run",
            f"{server.client.url}/openapi.json",
            tag,
            "directory",
        ]
        command += [
            "--checks",
            "not_a_server_error",
            "--phases",
            "fuzzing",
            "--max-examples",
            EXAMPLES,
            "--seed",
            EXAMPLES,
        ]
        command += [
            "--header",
            f"Authorization: Bearer {stack.tokens[user]}",
            "--suppress-health-check",
            "all",
            "--no-shrink",
        ]
        command += ["--exclude-operation-id", "ready", "--warnings", "off", "--generation-database", "none"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout[-8000:] + done.stderr
        assert "passed" in done.stdout
