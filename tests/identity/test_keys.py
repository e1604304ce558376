import json
import re
from datetime import UTC, datetime

import pytest
from sqlalchemy import update

from pausegate.store import tables
from tests.rig.flows import flow, wait


def test_a_portals_key_sends_one_signal_and_nothing_else_until_it_expires(stack, api):
    run = api.start(
        flow(
            wait("papers", "docs"),
            wait("goods", "delivered"),
            defaults={"price": "secret"},
            outputs=["price"],
        )
    )
    elsewhere = api.start(flow(wait("papers", "docs")))
    made = stack.cli(
        "key", "create", "portal", "--flow", run.flow, "--signal", "docs", "--expires-in-days", 30
    )
    stack.tokens["portal"] = made.stdout.strip()

    def signal(name, to=run):
        return api.post("portal", f"/automation/signals/{name}", {"runId": to.id})

    for path, item in api.document["paths"].items():
        for method in (
            method for method, spec in item.items() if "security" in spec and "/signals/" not in path
        ):
            assert (
                api.call("portal", method.upper(), re.sub(r"{\w+}", "x", path).removeprefix("/api/v1")).status
                == 403
            ), path
    assert (signal("delivered").status, signal("docs", elsewhere).status) == (403, 403)
    assert signal("docs").data == {"success": True, "status": "running", "runId": run.id}
    assert run.pause()["nodeId"] == "goods"

    expire = (
        update(tables.tokens)
        .filter_by(owner="key:portal")
        .where(tables.tokens.c.expires_at > datetime.now(UTC))
    )
    stack.transact(lambda sql: sql.execute(expire.values(expires_at=datetime.now(UTC))))
    assert signal("docs").status == 401


def make_key(stack, name, *options):
    stack.tokens[name] = stack.cli("key", "create", name, *options).stdout.strip()
    return name


def test_a_key_does_only_its_actions_on_its_flows_until_it_is_revoked(stack, api):
    own, other = (api.start(flow(wait())) for _ in range(2))
    key = make_key(stack, "shop", "--flow", own.flow, "--action", "start", "--action", "read_runs")

    started = api.start(own.flow, user=key)
    assert api.get(key, started.path).data["status"] == "paused"
    assert len(api.get(key, "/operations/pauses", flow=own.flow).data["pauses"]) == 2
    refused = [
        started.resume(key),
        api.post(key, "/automation/signals/go", {"runId": started.id}),
        api.trigger(other.flow, user=key),
        *(api.get(key, path) for path in (other.path, f"/automation/_runs/{other.id}", "/automation/_runs")),
        *(api.get(key, path) for path in ("/operations/pauses", "/operations/attention")),
    ]
    assert [reply.status for reply in refused] == [403] * len(refused)

    listed = {each["name"]: each["actions"] for each in json.loads(stack.cli("key", "list", "--json").stdout)}
    assert listed[key] == ["read_runs", "start"]
    stack.cli("key", "revoke", key)
    assert api.get(key, started.path).status == 401


def test_a_pipelines_key_publishes_and_reads_no_run(stack, api):
    key = make_key(stack, "pipeline", "--action", "publish")

    name = api.post(key, "/automation", flow(wait())).data["name"]

    assert (api.trigger(name, user=key).status, api.get(key, f"/automation/{name}/runs").status) == (403, 403)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ([], "--flow"),
        (["--flow", "a", "--action", "repair"], "every flow"),
        (["--flow", "a", "--signal", "go", "--action", "signal", "--action", "resume"], "ends any wait"),
        (["--action", "reed_runs"], "did you mean 'read_runs'"),
    ],
)
def test_a_scope_that_would_not_hold_is_refused(stack, options, words):
    made = stack.cli("key", "create", "odd", *options)

    assert (made.returncode != 0, made.stdout, words in made.stderr) == (True, "", True)
