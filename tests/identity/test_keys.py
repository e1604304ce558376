import re
from datetime import UTC, datetime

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
