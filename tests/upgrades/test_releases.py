"""What a release stored opens, migrates, replays and finishes. Never change a folder of `releases/`."""

import json
from collections import Counter
from dataclasses import replace

import pytest
from temporalio import converter
from temporalio.client import WorkflowHistory
from temporalio.worker import Replayer

from pausegate.interpreter.messages import PauseKind
from pausegate.runs.large_payloads import LargePayloadCodec
from pausegate.worker.process import workflow_runner
from pausegate.workflows.run import RunWorkflow
from tests.rig.api import Run
from tests.rig.stack import USERS
from tests.upgrades import dumps, parked
from tests.upgrades.record import RELEASES

each_release = pytest.mark.parametrize("folder", sorted(RELEASES.iterdir()), ids=lambda folder: folder.name)


def read(folder, name):
    return json.loads((folder / f"{name}.json").read_text())


@each_release
def test_its_parked_runs_replay_and_finish(folder, new_stack, receiver):
    stack, database = new_stack(is_empty=True, **parked.SETTINGS), read(folder, "database")
    open_kinds = {
        pause["kind"] for pause in database["tables"]["pausegate_pauses"] if pause["status"] == "open"
    }
    assert open_kinds == set(PauseKind) or folder != max(RELEASES.iterdir())
    stack.transact(lambda sql: sql.run_sync(dumps.load, database))
    stack.cli("db", "upgrade").check_returncode()

    async def replay(store):
        codec = replace(converter.default(), payload_codec=LargePayloadCodec(store, None))
        replayer = Replayer(workflows=[RunWorkflow], workflow_runner=workflow_runner(), data_converter=codec)
        for run_id, history in read(folder, "histories").items():
            await replayer.replay_workflow(WorkflowHistory.from_json(run_id, history))

    stack.with_database(replay)

    # The stored secret has to open as it is, so only the address is changed, and not through the API.
    stored = json.loads(database["tables"]["pausegate_connections"][0]["definition"]) | {
        "baseUrl": receiver.url
    }
    stack.sql("UPDATE pausegate_connections SET definition = :moved", moved=json.dumps(stored))
    stack.sql("UPDATE pausegate_pauses SET due_at = opened_at WHERE kind IN ('backoff', 'time_limit')")
    stack.issue_tokens(USERS)
    stack.cli("recover", "temporal").check_returncode()
    api = stack.start().api
    runs = {name: Run(api, name, run_id) for name, run_id in read(folder, "runs").items()}
    parked.finish(stack, runs)

    for run in runs.values():
        run.reaches("completed")
    expected = Counter(f"/{name.replace('child', 'signal')}" for name in runs if name != "unknown_outcome")
    assert Counter(call.path for call in receiver.calls) == expected
    assert {(call.headers["authorization"], call.body) for call in receiver.calls} == {
        (f"Bearer {parked.SECRET}", b'{"amount":7}')
    }
    assert stack.cli("audit", "verify").returncode == 0


@each_release
def test_its_receipt_verifies_and_its_export_imports(folder, new_stack):
    stack = new_stack(is_empty=True, **parked.SETTINGS)
    stack.cli("db", "upgrade")

    assert (
        "is intact"
        in stack.cli("verify", folder / "receipt.json", "--public-key", folder / "keys.pem").stdout
    )
    assert "Imported" in stack.cli("import", folder / "export").stdout
