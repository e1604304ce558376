"""Pausegate in a team's own worker and app, with their codec, interceptor and node types."""

import asyncio
import base64
import json
import secrets
import subprocess
from contextlib import closing

import httpx
import pytest
from standardwebhooks import Webhook
from temporalio.client import Client
from temporalio.worker import Worker

from pausegate.embed import PausegatePlugin, Settings
from pausegate.errors import SetupError
from pausegate.runs.turns import SEARCH_ATTRIBUTES
from tests.rig.flows import approval, assign, flow, node, wait
from tests.rig.host import CONVERTER, echo
from tests.rig.processes import eventually
from tests.rig.receiver import Receiver
from tests.rig.stack import Stack

SECRET = "whsec_" + base64.b64encode(secrets.token_bytes(32)).decode()


@pytest.fixture(scope="session")
def lifecycle():
    with closing(Receiver()) as listening:
        yield listening


@pytest.fixture(scope="session")
def host(tmp_path_factory, new_database, postgres, temporal, lifecycle):
    create = [temporal.binary, "operator", "search-attribute", "create", "--address", temporal.address]
    subprocess.run(
        [*create, *(f"--{o}" for name in SEARCH_ATTRIBUTES for o in (f"name={name}", "type=KeywordList"))],
        check=True,
    )
    settings = {
        "PAUSEGATE_SETUP": "tests.rig.host:SETUP",
        "PAUSEGATE_ALLOWED_TASK_QUEUES": "host",
        "PAUSEGATE_SEARCH_ATTRIBUTES": "true",
        "PAUSEGATE_LIFECYCLE_WEBHOOK_URL": lifecycle.url,
        "PAUSEGATE_LIFECYCLE_WEBHOOK_SECRET": SECRET,
    } | ({"PAUSEGATE_DATABASE_SCHEMA": "approvals"} if postgres else {})
    with closing(Stack(tmp_path_factory.mktemp("host"), new_database(), temporal, **settings)) as stack:
        stack.new_host("tests.rig.host:create_app").start()
        yield stack


def with_their_client(host, action):
    async def connected(_):
        return await action(await Client.connect(host.temporal.address, data_converter=CONVERTER))

    return host.temporal.call(connected)


def reserving(sku):
    return flow(node("reserve", "reserve", sku=sku), assign("keep", got="{reserve}"), outputs=["got"])


def test_their_codec_and_interceptor_see_everything(host):
    call = node(
        "call",
        "temporal_activity",
        name="echo",
        taskQueue="host",
        input={"iban": "{iban}"},
        outputVariable="back",
    )
    run = host.api.start(
        flow(wait(), approval(), call, inputs=["iban"], outputs=["back"]), {"iban": "DE-PLAIN"}
    )
    run.resume(inputs={"note": "DE-PLAIN"})
    run.vote()

    assert run.reaches("completed")["output"]["back"]["iban"] == "DE-PLAIN"
    stored = b"".join(event.SerializeToString() for event in host.temporal.history(run.id).events)
    assert b"binary/encrypted" in stored
    assert b"DE-PLAIN" not in stored
    assert httpx.get(f"{host.host_url}/intercepted", trust_env=False).json() == ["activity", "start"]


def test_a_standalone_api_uses_the_same_codec(host):
    server = host.new_api()
    server.start()

    assert server.client.start(reserving("sample")).read()["status"] == "completed"


def test_standalone_processes_use_their_setup_and_namespace(new_stack, temporal):
    create = ["operator", "namespace", "create", "-n", "theirs", "--address", temporal.address]
    subprocess.run([temporal.binary, *create], check=True)
    stack = new_stack(PAUSEGATE_SETUP="tests.rig.host:STANDALONE", TEMPORAL_NAMESPACE="theirs").start()

    run = stack.api.start(flow(wait(), inputs=["iban"]), {"iban": "DE-PLAIN"})
    run.resume()

    async def history(_):
        client = await Client.connect(temporal.address, namespace="theirs")
        return await client.get_workflow_handle(run.id).fetch_history()

    assert run.reaches("completed")["temporal"]["namespace"] == "theirs"
    stored = b"".join(event.SerializeToString() for event in temporal.call(history).events)
    assert (b"binary/encrypted" in stored, b"DE-PLAIN" in stored) == (True, False)
    assert "intercepted start" in stack.server.log.read_text()
    assert "intercepted activity" in stack.worker.log.read_text()


def test_the_tables_stay_in_their_schema(host, postgres):
    if not postgres:
        refused = host.cli("db", "upgrade", PAUSEGATE_DATABASE_SCHEMA="approvals")
        assert "needs PostgreSQL" in refused.stderr
        return
    assert host.sql("SELECT DISTINCT schemaname FROM pg_tables WHERE tablename LIKE '%pausegate%'") == [
        ("approvals",)
    ]


async def test_the_plugin_refuses_its_workers_own_queue(temporal):
    plugin = PausegatePlugin(Settings(database_url="sqlite:///unused.db", task_queue="shared"))

    with pytest.raises(SetupError, match="PAUSEGATE_TASK_QUEUE"):
        Worker(
            await Client.connect(temporal.address), task_queue="shared", activities=[echo], plugins=[plugin]
        )


def test_temporal_shows_what_a_run_waits_for_and_a_signal_ends_the_wait(host):
    run = host.api.start(flow(wait("papers", "docs"), approval()))
    assert run.read()["temporal"] == {"namespace": "default", "workflowId": run.id}

    async def shown(client):
        handle = client.get_workflow_handle(run.id)
        described, metadata = await handle.describe(), await handle.query("__temporal_workflow_metadata")
        attributes = {pair.key.name: pair.value for pair in described.typed_search_attributes}
        return (
            await described.static_summary(),
            metadata.current_details,
            attributes.get("PausegateWaitingFor"),
        )

    summary, details, _ = eventually(
        lambda: (seen := with_their_client(host, shown))[2] == ["signal:docs"] and seen
    )
    assert (summary, "papers" in details, "signal:docs" in details) == (run.flow, True, True)

    with_their_client(host, lambda client: client.get_workflow_handle(run.id).signal("docs", {"pages": 3}))
    eventually(lambda: with_their_client(host, shown)[2] == ["approval"])


def test_lifecycle_events_are_signed_and_complete(host, lifecycle):
    def kinds(run):
        events = [Webhook(SECRET).verify(call.body, call.headers) for call in lifecycle.calls]
        return sorted(event["type"] for event in events if event["data"]["runId"] == run.id)

    approved, failed = host.api.start(flow(approval())), host.api.start(reserving("unknown"))
    approved.vote()

    eventually(lambda: len(kinds(approved)) >= 4 and kinds(failed))
    assert kinds(approved) == ["approval.decided", "approval.requested", "run.finished", "run.paused"]
    assert kinds(failed) == ["run.failed"]


def test_a_node_type_of_theirs_gives_outputs_fails_and_times_out(host):
    assert host.api.start(reserving("sample")).first.data["output"]["got"] == {"free": True}
    assert "no such item" in host.api.start(reserving("unknown")).read()["error"]
    assert host.api.start(reserving("hurried")).reaches("completed")["output"]["got"] == {"timedOut": True}
    assert host.api.post("admin", "/automation", flow(node("reserve", "reserve", skew="a"))).status == 400


def test_its_pause_is_closed_unless_it_says_otherwise(host):
    def end(run):
        pause = {"pause_id": run.pause()["pauseId"]}
        return httpx.post(f"{host.host_url}/reserved", params=pause, trust_env=False).json()

    closed = host.api.start(reserving("chair"))
    assert closed.resume("admin").status == 403
    assert end(closed) == "ended"
    assert closed.reaches("completed")["output"]["got"] == {"shelf": "B4"}

    assert host.api.start(flow(node("confirm", "confirm"))).resume().status == 200
    assert end(host.api.start(flow(approval()))) == "PERMISSION_DENIED"


def test_validate_knows_their_node_types(host, tmp_path):
    (file := tmp_path / "flow.json").write_text(json.dumps(reserving("chair")))

    assert host.cli("validate", file).returncode == 0
    assert host.cli("validate", file, PAUSEGATE_SETUP="").returncode == 1


async def test_a_plugin_that_cannot_start_says_why(temporal, tmp_path):
    plugin = PausegatePlugin(Settings(database_url=f"sqlite:///{tmp_path}/empty.db"))
    worker = Worker(
        await Client.connect(temporal.address), task_queue="mine", activities=[echo], plugins=[plugin]
    )

    with pytest.raises(SetupError, match="db upgrade"):
        async with worker:
            await asyncio.sleep(30)


def test_a_write_that_is_held_again_is_announced_once(host):
    name = host.api.publish(flow(node("pay", "http", method="POST", connection="missing", url="/")))
    run = host.api.start(name)
    again = {"outcome": "did_not_happen", "reason": "Try again"}
    assert host.api.post("admin", f"/dispatches/{run.pause()['dispatchId']}/resolve", again).status == 200
    run.pause()

    announced = "SELECT topic FROM pausegate_notifications WHERE payload LIKE :run"
    assert host.sql(announced, run=f"%{run.id}%") == [("run.paused",)]
