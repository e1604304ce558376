import time

import jwt
import pytest

from tests.rig.approving import gated
from tests.rig.processes import eventually
from tests.rig.stack import USERS


def status_of(api, token, path="/notifications"):
    return api.get(None, path, headers={"authorization": f"Bearer {token}"}).status


@pytest.fixture(autouse=True)
def mapped(api):
    api.call("admin", "PUT", "/directory/groups/Treasury", {"positions": ["treasury"], "roles": ["operator"]})


def test_a_tokens_groups_give_positions_and_roles_and_a_later_token_takes_them_away(api, issuer):
    first, second = (api.start(gated("position:treasury")) for _ in range(2))
    api.tokens["early"] = issuer.token("idp|17", age=60, name="Treasurer", groups=["Treasury", "Chess"])

    assert api.get("early", "/operations/attention").status == 200
    assert first.request("early")["pending_approver_names"] == {"idp|17": "Treasurer"}
    assert first.vote("early").body["finalized"]

    api.tokens["late"] = issuer.token("idp|17", groups=["Chess"])
    assert [
        (api.get(name, "/operations/attention").status, second.vote(name).status)
        for name in ("late", "early")
    ] == [(403, 403)] * 2
    assert second.pause()["pendingApprovers"] == ["position:treasury"]


def test_a_token_reaches_a_directory_user_only_through_their_external_id(api, issuer):
    api.call("admin", "PUT", "/directory/users/linked", {"externalId": "idp|18", "roles": ["auditor"]})

    assert status_of(api, issuer.token("idp|18"), "/automation/_runs") == 200
    assert status_of(api, issuer.token("admin")) == 401
    assert status_of(api, issuer.token("admin", groups=["Treasury"]), "/connections") == 403
    api.call("admin", "DELETE", "/directory/users/admin-2")
    assert status_of(api, issuer.token("admin", age=-5, groups=["Treasury"])) == 401


def test_tokens_that_are_not_the_issuers_for_this_audience_are_refused(api, issuer):
    def token(**claims):
        return issuer.token(**{"sub": "idp|19", "groups": ["Treasury"]} | claims)

    good = token()
    claims, header = jwt.decode(good, options={"verify_signature": False}), jwt.get_unverified_header(good)
    bad = [
        token(aud="another-app"),
        token(iss="https://elsewhere.example"),
        token(exp=int(time.time()) - 60),
        token(sub="a\0b"),
        token(sub=""),
        jwt.encode(claims, None, "none", {"kid": header["kid"]}),
        jwt.encode(claims, "k" * 32, "HS256", {"kid": header["kid"]}),
        good.rpartition(".")[0] + "." + token(sub="other").rpartition(".")[2],
        "not.a.token",
    ]

    assert [status_of(api, each) for each in (good, *bad)] == [200] + [401] * len(bad)


def test_a_new_key_is_picked_up_and_an_outage_is_no_refusal(api, issuer):
    old = issuer.token("idp|20", groups=["Treasury"])
    assert status_of(api, old) == 200
    issuer.rotate()
    new, issuer.is_down = issuer.token("idp|20"), True
    try:
        eventually(lambda: status_of(api, new) == 503)
        assert api.get("admin", "/notifications").status == 200
    finally:
        issuer.is_down = False

    eventually(lambda: status_of(api, new) == 200)
    assert status_of(api, old) == 401


def test_someone_left_out_of_the_directory_does_not_come_back_as_a_stranger(api, issuer):
    groups = [{"name": "Treasury", "roles": ["operator"]}]
    for users in ([*USERS, {"id": "leaver", "externalId": "idp|21"}], USERS):
        api.call("admin", "PUT", "/directory", {"users": users, "groups": groups})

    assert status_of(api, issuer.token("idp|21", groups=["Treasury"])) == 401
