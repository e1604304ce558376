import json
import secrets
from decimal import Decimal

import pytest

from pausegate.interpreter.values import encode
from pausegate.records.declarations import Declarations, apply_declarations
from tests.rig.api import Api
from tests.rig.flows import flow
from tests.rig.processes import Process, clean_environment, pausegate_command
from tests.rig.stack import USERS

ROWS = [
    {"id": "ant", "amount": 10, "urgent": True, "owner": "clerk", "due": "2001-01-01"},
    {"id": "bee", "amount": 20, "urgent": False, "code": "007", "due": "9000-01-01"},
    {"id": "cat", "amount": Decimal("30.5"), "code": "20", "note": "{unknown}"},
]


@pytest.fixture
def name(stack):
    name = f"order_{secrets.token_hex(4)}"
    declared = {"name": name, "read": ["position:sales", "key:reports"], "write": ["position:finance"]}
    stack.administer(apply_declarations, Declarations.model_validate({"objects": [declared]}))
    return name


@pytest.fixture
def path(api, name):
    for row in ROWS:
        assert api.post("clerk", f"/data/{name}", row).status == 201
    return f"/data/{name}"


def ids(reply):
    return [record["id"] for record in reply.body["records"]]


def test_a_record_is_created_read_changed_and_deleted_with_its_numbers_intact(api, name):
    numbers = {"price": Decimal("19.990"), "ledger": 2**53 + 1, "lines": [{"tax": Decimal("0.10")}]}
    created = api.post("clerk", f"/data/{name}", numbers | {"note": "n"})
    record_id = created.body["id"]
    path = f"/data/{name}/{record_id}"

    changed = api.call("clerk", "PATCH", path, {"note": None})

    assert (created.status, changed.body["record"]["note"]) == (201, None)
    assert api.get("starter", path).body == changed.body
    assert encode(numbers)[1:-1] in encode(changed.body)
    assert ids(api.get("clerk", f"/data/{name}", ledger=2**53 + 1, price="19.99")) == [record_id]
    assert ids(api.get("clerk", f"/data/{name}", ledger=2**53)) == []
    assert api.call("clerk", "DELETE", path).body == {"object": name, "id": record_id, "success": True}
    for method, body in (("GET", None), ("PATCH", {}), ("DELETE", None)):
        gone = api.call("clerk", method, path, body)
        assert (gone.refusal, gone.body["object"]) == ((404, "RECORD_NOT_FOUND"), name)


def test_each_spelling_of_a_filter_finds_its_records(api, path):
    for query, found in [
        ({"amount": "20"}, ["bee"]),
        ({"code": "20"}, ["cat"]),
        ({"code": "007"}, ["bee"]),
        ({"urgent": "true"}, ["ant"]),
        ({"code": "null"}, ["ant"]),
        ({"amount": ["10", "30.50"]}, ["ant", "cat"]),
        ({"amount": '{"$ne": 0}'}, []),
        ({"owner": "{current_user_id}"}, ["ant"]),
        ({"note": "{unknown}"}, ["cat"]),
        ({"filter": '{"due": {"$lt": "{30_days_ago}"}}'}, ["ant"]),
        ({"filter": '{"amount": {"$gt": 10}}', "urgent": "false"}, ["bee"]),
        ({"filter": '[["amount", ">=", 20], ["code", "!=", "20"]]'}, ["bee"]),
        ({"filter": '["or", ["amount", "in", [10]], ["urgent", "is_null"]]'}, ["ant", "cat"]),
        ({"filter": "[]"}, ["ant", "bee", "cat"]),
    ]:
        assert ids(api.get("clerk", path, **query)) == found, query


def test_a_page_is_sorted_narrowed_and_counted(api, name, path):
    page = {"object": name, "records": [{"id": "bee", "amount": 20}], "total": 3, "hasMore": True}
    body = {"orderBy": [{"field": "amount", "order": "desc"}], "fields": ["amount"], "limit": 1, "offset": 1}

    assert api.get("clerk", path, sort="-amount", select="amount", top=1, skip=1).body == page
    assert api.post("starter", f"{path}/query", body).body == page
    assert api.get("clerk", path, skip=2).body["hasMore"] is False


def test_bad_input_is_refused_in_the_data_envelope(api, name, path):
    for reply, refusal in [
        *[
            (api.get("clerk", path, filter=bad), (400, "INVALID_FILTER"))
            for bad in ("{", "7", '[["a", "~", 1]]', '[["a", "="]]', '{"a": {"$x": 1}}', '{"a": "\\u0000"}')
        ],
        (api.get("clerk", path, due="{99999999_days_ago}"), (400, "INVALID_FILTER")),
        (api.get("clerk", path, **{"$top": 1}), (400, "INVALID_FILTER")),
        (api.get("clerk", path, top=1001), (400, "VALIDATION_FAILED")),
        (api.get("clerk", path, filter=["{}", "{}"]), (400, "VALIDATION_FAILED")),
        (api.post("clerk", f"{path}/query", {"filter": {}}), (400, "VALIDATION_FAILED")),
        (api.post("clerk", path, [1]), (400, "VALIDATION_FAILED")),
        (api.post("clerk", path), (400, "VALIDATION_FAILED")),
        (api.call("clerk", "PATCH", f"{path}/ant", {"id": "bee"}), (400, "VALIDATION_FAILED")),
        (api.post("clerk", path, {"id": "ant"}), (409, "DUPLICATE_RECORD")),
        (api.post("clerk", path, {"note": "x" * 300_000}), (413, "PAYLOAD_TOO_LARGE")),
    ]:
        assert (reply.refusal, reply.body["object"]) == (refusal, name)
    assert api.get("clerk", path).body["total"] == len(ROWS)


def test_only_those_a_declaration_names_get_in(stack, api, path):
    reports, other = stack.add_key("reports"), stack.add_key("unlisted")

    assert api.get(None, path).refusal == (401, "UNAUTHENTICATED")
    assert api.get("admin", "/data/undeclared").refusal == (404, "OBJECT_NOT_FOUND")
    assert api.get(reports, f"{path}/ant").status == 200
    for refused in (
        api.get("outsider", f"{path}/no_such_record"),
        api.get(other, path),
        api.post(reports, path, {}),
        api.call("starter", "DELETE", f"{path}/ant"),
    ):
        assert refused.refusal == (403, "PERMISSION_DENIED")


def test_objects_apply_takes_effect_at_once_and_places_each_fault(stack, api, name, tmp_path):
    file = tmp_path / "objects.yaml"
    file.write_text("objects:\n  - name: invoice\n    read: [finance]\n")
    refused = stack.cli("objects", "apply", file)
    file.write_text("objects:\n  - name: invoice\n    read: [everyone]\n")
    applied = stack.cli("objects", "apply", file)

    assert refused.returncode == 1
    assert f"{file}:3: objects.0.read.0: must be everyone" in refused.stderr
    assert applied.stdout == f"Objects: 1. Removed: {name}.\n"
    assert api.get("outsider", "/data/invoice").status == 200


def test_dev_opens_undeclared_objects_and_enforces_declared_ones(tmp_path, new_database):
    flows, people, target = tmp_path / "flows", tmp_path / "people.json", tmp_path / "target.json"
    flows.mkdir()
    people.write_text(json.dumps({"users": USERS}))
    (flows / "flow.json").write_bytes(encode(flow()))
    (flows / "objects.yaml").write_text("objects: [{name: salary}]")
    files = ["--flows", flows, "--objects", flows / "objects.yaml", "--directory", people]
    command = pausegate_command(
        "dev", "--data-dir", tmp_path, "--port", 0, "--database-url", new_database(), *files
    )
    dev = Process(command, tmp_path / "dev.log", target.exists, forked=True, env=clean_environment()).start()
    try:
        api = Api(*map(json.loads(target.read_text()).get, ["url", "tokens"]))

        assert api.post("outsider", "/data/anything", {}).status == 201
        assert api.post("outsider", "/data/salary", {}).refusal == (403, "PERMISSION_DENIED")
    finally:
        dev.stop()
