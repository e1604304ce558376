import json
import subprocess

from tests.rig.flows import approval, flow, screen


def test_objectstacks_own_client_drives_flows_runs_approvals_and_data(stack, api, node):
    definition = flow(screen("form", {"name": "reason", "type": "text"}), approval(), inputs=["amount"])
    given = {"baseUrl": api.url, "tokens": stack.tokens, "flow": definition, "object": stack.declare()}

    done = subprocess.run(
        [*node("objectstack_client.mjs"), json.dumps(given)], capture_output=True, text=True
    )

    assert done.returncode == 0, done.stderr
