import json

import httpx2
import pytest
from scim2_client.engines.httpx2 import SyncSCIMClient
from scim2_tester import check_server

from tests.rig.approving import gated
from tests.rig.stack import USERS

CORE, PATCH = "urn:ietf:params:scim:schemas:core:2.0:", "urn:ietf:params:scim:api:messages:2.0:PatchOp"


@pytest.fixture
def scim(stack):
    key = stack.tokens[stack.add_key("provider", actions=["directory"])]
    headers = {"authorization": f"Bearer {key}", "content-type": "application/scim+json"}
    with httpx2.Client(
        base_url=f"{stack.api.url}/scim/v2", headers=headers, trust_env=False, timeout=30
    ) as client:
        yield client


def create(scim, kind, **attributes):
    return scim.post(f"/{kind}s", json={"schemas": [CORE + kind], **attributes})


def patch(scim, path, /, **operation):
    return scim.patch(path, json={"schemas": [PATCH], "Operations": [operation]}).raise_for_status()


def test_seats_follow_changes_made_by_api_and_by_command(stack, api):
    run = api.start(gated("position:counsel"))

    api.call("admin", "PUT", "/directory/users/lawyer", {"name": "Lawyer", "positions": ["counsel"]})
    assert run.pause()["pendingApprovers"] == ["lawyer"]
    stack.cli("directory", "set", "deputy", "--position", "counsel", "--manager", "lawyer")
    token = stack.cli("token", "create", "lawyer").stdout.strip()
    stack.cli("directory", "remove", "lawyer")

    assert run.pause()["pendingApprovers"] == ["deputy"]
    assert api.get(None, "/notifications", headers={"authorization": f"Bearer {token}"}).status == 401
    listed, cursor = [], ""
    while cursor is not None:
        page = api.get("admin", "/directory/users", limit=4, cursor=cursor).data
        listed, cursor = listed + page["users"], page.get("nextCursor")
    by_command = json.loads(stack.cli("directory", "list", "--json").stdout)
    assert [(user["id"], user["active"]) for user in listed] == [
        (user["id"], user["active"]) for user in by_command
    ]
    assert api.call("admin", "PUT", "/directory/users/x", {"manager": "nobody"}).status == 404
    assert "did you mean 'auditor'" in stack.cli("directory", "set", "x", "--role", "auditer").stderr


def test_a_provider_keeps_users_and_groups_in_step(stack, api, scim, issuer):
    stack.cli("directory", "group", "Payables", "--position", "payables")
    first, second = (api.start(gated("position:payables")) for _ in range(2))
    user = create(
        scim, "User", userName="pay@example.test", externalId="idp|30", password="hush", active=True
    ).json()
    group = create(scim, "Group", displayName="Payables").json()
    assert create(scim, "User", userName="PAY@example.test").status_code == 409

    patch(scim, f"/Groups/{group['id']}", op="Add", path="members", value=[{"value": user["id"]}])
    api.tokens["payer"] = issuer.token("idp|30")
    assert first.vote("payer").body["finalized"]
    assert "hush" not in repr(stack.sql("SELECT * FROM pausegate_users"))

    # A directory file neither drops a provider's user nor brings one back.
    roster = {"users": USERS, "groups": [{"name": "Payables", "positions": ["payables"]}]}
    assert user["id"] not in api.call("admin", "PUT", "/directory", roster).data["deactivated"]
    patch(scim, f"/Users/{user['id']}", op="Replace", path="active", value="False")  # as Entra ID writes it
    api.call("admin", "PUT", f"/directory/users/{user['id']}", {})
    assert (second.vote("payer").status, second.pause()["pendingApprovers"]) == (401, ["position:payables"])
    patch(scim, f"/Users/{user['id']}", op="replace", value={"active": True})
    assert second.pause()["pendingApprovers"] == [user["id"]]
    patch(scim, f"/Groups/{group['id']}", op="remove", path=f'members[value eq "{user["id"]}"]')
    assert second.vote("payer").status == 403

    found = scim.get("/Users", params={"filter": 'userName eq "Pay@Example.test"'}).json()
    assert [each["id"] for each in found["Resources"]] == [user["id"]]
    assert scim.delete(f"/Users/{user['id']}").status_code == 204
    assert create(scim, "User", userName="pay@example.test", externalId="idp|31").json()["id"] != user["id"]
    assert create(scim, "User", userName="a\0").status_code == 400


def test_removing_one_member_as_entra_id_does_leaves_the_others(scim):
    ids = [create(scim, "User", userName=name).json()["id"] for name in ("stays", "goes")]
    group = create(scim, "Group", displayName="Pair", members=[{"value": each} for each in ids]).json()

    patch(scim, f"/Groups/{group['id']}", op="Remove", path="members", value=[{"value": "goes"}])

    assert [member["value"] for member in scim.get(f"/Groups/{group['id']}").json()["members"]] == ["stays"]


def test_the_protocol_checker_finds_no_error(scim):
    results = check_server(
        SyncSCIMClient(scim),
        include_tags={"discovery", "crud:create", "crud:read", "crud:update", "crud:delete", "misc"},
        exclude_tags={"crud:read:attributes"},
    )

    assert len(results) > 20
    assert [
        (result.title, result.reason) for result in results if result.status.name in ("ERROR", "CRITICAL")
    ] == []


def test_a_leaver_leaves_nothing_to_a_namesake_and_cannot_come_back(api, scim, issuer):
    api.call("admin", "PUT", "/directory/groups/Ops", {"roles": ["operator"]})
    api.call("admin", "PUT", "/directory/users/namesake", {"roles": ["admin"]})
    api.call("admin", "DELETE", "/directory/users/namesake")
    user = create(scim, "User", userName="namesake").json()
    api.tokens["namesake"] = issuer.token("namesake", groups=["Ops"])
    assert (user["id"], api.get("namesake", "/operations/attention").status) == ("namesake-2", 403)

    scim.delete(f"/Users/{user['id']}")

    assert api.get("namesake", "/operations/attention").status == 401
