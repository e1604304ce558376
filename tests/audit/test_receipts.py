import base64
import copy
import hashlib
import json
import secrets
from decimal import Decimal

import pytest

from pausegate.audit.signing import read_public_keys, verified
from pausegate.errors import ValidationFailed
from pausegate.interpreter.values import content_hash, encode
from tests.rig.flows import approval, flow, post, subflow
from tests.rig.processes import run_pausegate


def finished_run(api, receiver):
    child = api.publish(flow(post("pay", receiver.url), inputs=["amount"]))
    steps = (
        approval("gate", "position:finance", behavior="unanimous"),
        subflow("sub", child, input={"amount": "{amount}"}),
    )
    run = api.start(
        flow(*steps, inputs=["amount", "account"]), {"amount": Decimal("19.99"), "account": 2**63 - 1}
    )
    run.vote("clerk", comment="Fine"), run.vote("controller")
    return run


def keys_of(api):
    return "".join(key["pem"] for key in api.get("outsider", "/audit/public-keys").data["keys"])


def with_one_change(value):
    """Copies of the value, each with one leaf altered or one entry gone."""
    if not isinstance(value, dict | list):
        yield {
            bool: lambda: not value,
            int: lambda: value + 1,
            Decimal: lambda: value + Decimal("1e-20"),
        }.get(type(value), lambda: f"{value}x")()
        return
    for key in value if isinstance(value, dict) else range(len(value)):
        without = copy.copy(value)
        del without[key]
        yield without
        for changed in with_one_change(value[key]):
            altered = copy.copy(value)
            altered[key] = changed
            yield altered


def test_a_receipt_says_who_approved_what_and_what_was_sent(api, receiver):
    run = finished_run(api, receiver)

    receipt = api.get("admin", f"{run.path}/evidence").data["receipt"]

    [approved], [sent], [call] = receipt["approvals"], receipt["dispatches"], receiver.calls
    assert receipt["inputs"] == approved["snapshot"] == {"amount": Decimal("19.99"), "account": 2**63 - 1}
    assert (
        approved["snapshotHash"]
        == hashlib.sha256(b'{"account":{"$decimal":"9223372036854775807"},"amount":19.99}').hexdigest()
    )
    assert [(vote["voter"], vote["decision"]) for vote in approved["votes"]] == [
        ("clerk", "approve"),
        ("controller", "approve"),
    ]
    assert receipt["flow"]["hash"] == content_hash(api.get("admin", f"/automation/{run.flow}").data)
    assert (sent["key"], sent["outcome"], sent["downstreamId"][:5]) == (
        call.headers["idempotency-key"],
        "succeeded",
        "made-",
    )
    assert sent["requestHash"] == content_hash(
        {"method": "POST", "url": receiver.url, "body": call.body.decode()}
    )
    assert api.get("starter", f"{run.path}/evidence").status == 403


def test_changing_any_one_value_makes_a_receipt_fail(api, receiver):
    document = api.get("admin", f"{finished_run(api, receiver).path}/evidence").body
    keys = read_public_keys(keys_of(api).encode())
    assert verified(document, "receipt", keys)["run"]["status"] == "completed"

    forgeries = [*with_one_change(document), document | {"note": "approved by the board"}]

    assert len(forgeries) > 200
    for forgery in forgeries:
        with pytest.raises(ValidationFailed):
            verified(forgery, "receipt", keys)


def test_a_receipt_verifies_offline_as_people_save_it_and_after_a_rotation(new_stack, receiver, tmp_path):
    stack = new_stack().start()
    path = f"{finished_run(stack.api, receiver).path}/evidence"
    old = stack.api.download("admin", path).text
    (tmp_path / "old.pem").write_text(keys_of(stack.api))
    rotated = stack.new_api(PAUSEGATE_SIGNING_KEY=base64.b64encode(secrets.token_bytes(32)).decode()).start()
    new = encode(rotated.client.get("admin", path).data).decode()
    (tmp_path / "all.pem").write_text(stack.cli("audit", "public-keys").stdout)

    def verify(text, key, encoding="utf-8"):
        (tmp_path / "receipt.json").write_text(text, encoding, newline="\r\n")
        result = run_pausegate("verify", tmp_path / "receipt.json", "--public-key", tmp_path / key)
        return result.returncode, result.stdout + result.stderr

    assert verify(json.dumps(json.loads(old), indent=2, sort_keys=True), "all.pem", "utf-16")[0] == 0
    assert verify(new, "all.pem", "utf-8-sig")[0] == 0
    assert "not among the public keys" in verify(new, "old.pem")[1]
    assert verify(old.replace("19.99", "91.99"), "all.pem") == (
        1,
        "Error: The signature does not match: something in it was changed\n",
    )
    assert "repeated" in verify(old.replace('"inputs":', '"inputs":{"amount":1},"inputs":', 1), "all.pem")[1]
    assert stack.new_api(PAUSEGATE_SIGNING_KEY="").start().client.get("admin", path).refusal == (
        409,
        "NO_SIGNING_KEY",
    )
