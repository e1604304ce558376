import json

from tests.rig.approving import about_record
from tests.rig.flows import approval, flow, mark, post


def contents(folder):
    return {path.name: path.read_text().splitlines() for path in folder.glob("*.jsonl")}


def test_an_export_holds_no_secret_and_a_round_trip_loses_nothing(new_stack, receiver, tmp_path):
    old, (first, second) = new_stack().start(), (tmp_path / "first", tmp_path / "second")
    old.api.call(
        "admin",
        "PUT",
        "/connections/erp",
        {"baseUrl": receiver.url, "auth": {"type": "bearer", "token": "hush-hush"}},
    )
    old.api.call("admin", "PUT", "/directory/groups/Finance", {"positions": ["finance"]})
    run = about_record(
        old, approval(), post("pay", "/pay", connection="erp"), fields={"amount": 2**70, "name": "Zoë\u2028"}
    )
    old.api.post("clerk", f"{run.request_path()}/attachments", b"\x00\xff", name="scan.pdf")
    run.vote()
    old.api.publish(flow(mark("second"), name=run.flow))
    assert "receipts: 1" in old.cli("export", first).stdout
    assert "not an empty folder" in old.cli("export", first).stderr
    written = "".join(path.read_text() for path in first.iterdir())
    assert not any(secret in written for secret in ("hush-hush", "gAAAA", *old.tokens.values()))

    new = new_stack(is_empty=True, PAUSEGATE_SIGNING_KEY=old.settings["PAUSEGATE_SIGNING_KEY"])
    new.cli("db", "upgrade")
    audit = (first / "audit.jsonl").read_bytes()
    (first / "audit.jsonl").write_bytes(audit.replace(b"clerk", b"admin"))
    assert "audit.jsonl is not the file" in new.cli("import", first).stderr
    (first / "audit.jsonl").write_bytes(b"\xef\xbb\xbf" + audit.replace(b"\n", b"\r\n"))
    assert new.cli("import", first, "--dry-run").stdout.startswith("Would import flow_revisions: 2")
    assert new.sql("SELECT count(*) FROM pausegate_audit") == [(0,)]
    assert new.cli("import", first).stdout.startswith("Imported")
    assert "needs a database that is new" in new.cli("import", first).stderr

    (first / "audit.jsonl").write_bytes(audit)
    new.cli("export", second)
    assert contents(first) == {
        name: [line for line in lines if '"chain":"installation"' not in line]
        for name, lines in contents(second).items()
    }
    new.tokens = {"admin": new.cli("token", "create", "admin").stdout.strip()}
    api = new.start().api
    assert api.get("admin", run.record_path).body["record"] == run.record()
    assert api.start(run.flow, user="admin").first.data["output"]["trail"] == "second;"
    (tmp_path / "receipt.json").write_bytes(api.download("admin", f"{run.path}/evidence").content)
    (tmp_path / "keys.pem").write_text(old.cli("audit", "public-keys").stdout)
    assert (
        "Requests: 1. Calls: 1."
        in new.cli("verify", tmp_path / "receipt.json", "--public-key", tmp_path / "keys.pem").stdout
    )
    held = api.start(flow(post("pay", "/pay", connection="erp", body={})), user="admin").pause()
    assert ("token has not been given" in held["problem"], len(receiver.calls)) == (True, 1)
    assert json.loads((second / "manifest.json").read_text())["format"] == 1


def test_an_export_that_cannot_be_written_says_so(stack, tmp_path):
    refused = stack.cli("export", tmp_path / "missing" / "export")

    assert (refused.returncode, "cannot be written" in refused.stderr) == (1, True)
