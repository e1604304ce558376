"""The examples of docs/recipes.md, against stand-ins that lose the first answer."""

import json
import re
from decimal import Decimal
from urllib.parse import parse_qsl

import pytest

from pausegate.cli.documents import read_document
from tests.rig.flows import flow
from tests.rig.stack import ROOT

EXAMPLES = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs" / "recipes.md").read_text(), re.DOTALL)


def ok(content):
    return 200, {}, json.dumps(content).encode()


@pytest.fixture
def follow(api, receiver, tmp_path):
    def run(name, *script):
        [text] = [text for text in EXAMPLES if f"name: {name}\n" in text]
        local = re.sub(r"\{ env: \w+ \}", "a-secret", re.sub(r"https://[\w.]+", receiver.url, text))
        (tmp_path / "recipe.yaml").write_text(local)
        recipe, receiver.script = read_document(tmp_path / "recipe.yaml").value, list(script)
        assert api.call("admin", "PUT", f"/connections/{name}", recipe["connection"]).status == 200
        params = {"amount": Decimal("19.99"), "account": "acct_1", "number": "INV 7"}
        [dispatch] = api.start(flow(recipe["node"], inputs=params), params).reaches("completed")["dispatches"]
        return dispatch, [f"{call.method} {call.path}" for call in receiver.calls]

    return run


def test_stripe(follow, receiver):
    dispatch, calls = follow("stripe", "drop", ok({"id": "tr_1"}))

    assert (dispatch["downstreamId"], calls) == ("tr_1", ["POST /v1/transfers"] * 2)
    assert receiver.calls[0] == receiver.calls[1]
    form = dict(parse_qsl(receiver.calls[0].body.decode()))
    assert (form["amount"], form["transfer_group"]) == ("1999", receiver.calls[0].headers["idempotency-key"])


def test_xero(follow, receiver):
    dispatch, calls = follow(
        "xero", ok({"access_token": "a-token"}), "drop", ok({"Invoices": [{"InvoiceID": "x-1"}]})
    )

    assert calls == [
        "POST /connect/token",
        "PUT /api.xro/2.0/Invoices",
        "GET /api.xro/2.0/Invoices?InvoiceNumbers=INV%207",
    ]
    assert (dispatch["downstreamId"], receiver.calls[2].headers["xero-tenant-id"]) == (
        "x-1",
        "your-tenant-id",
    )


def test_hubspot(follow):
    dispatch, calls = follow("hubspot", 502, 404, ok({"id": "77"}))

    assert calls[1:] == [f"GET /crm/v3/objects/companies/{dispatch['key']}?idProperty=pausegate_key"] * 2
    assert dispatch["downstreamId"] == "77"


def test_slack(follow):
    dispatch, calls = follow(
        "slack", 429, ok({"ok": False, "error": "fatal_error"}), ok({"ok": True, "ts": "1.2"})
    )

    assert (dispatch["downstreamId"], dispatch["possibleDuplicate"], calls) == (
        "1.2",
        True,
        ["POST /api/chat.postMessage"] * 3,
    )
