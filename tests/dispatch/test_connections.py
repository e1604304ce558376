import base64
import json
import secrets
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from urllib.parse import parse_qs

import pytest

from pausegate.store.tables import metadata
from tests.rig.flows import approval, assign, flow, node, post, timer, wait
from tests.rig.processes import eventually
from tests.rig.receiver import Receiver


@pytest.fixture
def other():
    with closing(Receiver()) as listening:
        yield listening


def issued(access, refresh=None, life=3600):
    return (
        200,
        {},
        json.dumps({"access_token": access, "refresh_token": refresh, "expires_in": life}).encode(),
    )


def oauth(url, kind="client_credentials", **more):
    return {"type": kind, "tokenUrl": url, "clientId": "app", "clientSecret": "client-secret", **more}


def on(connection, *before, url="/pay", **config):
    return flow(*before, post("pay", url, connection=connection, **config), inputs=["amount"])


def bearers(receiver):
    return [call.headers["authorization"].removeprefix("Bearer ") for call in receiver.calls]


@pytest.mark.parametrize(
    ("auth", "header", "value"),
    [
        ({"type": "bearer", "token": "t0ken!\n"}, "authorization", "Bearer t0ken!"),
        (
            {"type": "basic", "username": "app", "password": "pässword"},
            "authorization",
            "Basic " + base64.b64encode("app:pässword".encode()).decode(),
        ),
        ({"type": "header", "header": "X-Api-Key", "value": "k3y"}, "x-api-key", "k3y"),
    ],
)
def test_a_connection_supplies_the_address_the_credentials_and_the_defaults(
    api, connect, receiver, auth, header, value
):
    name = connect(
        f"{receiver.url}/v2/",
        auth=auth,
        headers={"X-Tenant": "7"},
        idempotency={"header": "X-Key", "window": "PT1H"},
    )
    receiver.script = ["drop"]

    run = api.start(
        on(name, headers={header: "the flow's own"}, query={"dry": False}, idempotency={"header": "X-Own"})
    )

    first, second = receiver.calls
    assert run.read()["status"] == "completed" and first == second
    assert (first.path, first.headers[header], first.headers["x-tenant"]) == ("/v2/pay?dry=false", value, "7")
    assert "x-own" in first.headers and "x-key" not in first.headers


def test_a_connector_action_runs_on_a_connection(api, connect, receiver):
    def action(node_id, action_id, **sent):
        return node(
            node_id,
            "connector_action",
            {"connectorConfig": {"connectorId": name, "actionId": action_id, "input": sent}},
        )

    name = connect(receiver.url)
    steps = (
        action("read", "request", path="/items/{amount}", query={"q": "a&b"}),
        action("say", "chat.postMessage", text="{read.body.id}"),
    )

    api.start(flow(*steps, inputs=["amount"]), {"amount": "1/2"})

    assert [(call.method, call.path) for call in receiver.calls] == [
        ("GET", "/items/1%2F2?q=a%26b"),
        ("POST", "/chat.postMessage"),
    ]
    assert (
        receiver.calls[1].json["text"].startswith("made-") and "idempotency-key" in receiver.calls[1].headers
    )


def test_credentials_go_only_to_the_connections_own_origin(api, connect, receiver, other):
    name = connect(receiver.url, auth={"type": "header", "header": "X-Api-Key", "value": "k3y"})
    lookup = {"lookup": {"url": other.url + "?r={$idempotencyKey}", "idPath": "id"}}

    for definition in (on(name, url="{amount}"), on(name, idempotency=lookup)):
        assert "outside the connection" in api.start(definition, {"amount": other.url}).first.error["message"]
    receiver.script = [(302, {"location": other.url}, b"")]
    api.start(flow(node("read", "http", connection=name, url="/moved")))

    assert [("x-api-key" in call.headers) for call in receiver.calls + other.calls] == [True, False]


def test_a_token_that_expires_during_a_wait_is_renewed_once_for_all_runs(stack, connect, receiver, other):
    other.script = [issued("first-token", "refresh-2", life=1), issued("second-token", "refresh-3")]
    name = connect(receiver.url, auth=oauth(other.url, "refresh_token", refreshToken="refresh-1"))
    flow_name = stack.api.publish(on(name, wait()))
    runs = [stack.api.start(flow_name) for _ in range(5)]
    assert other.calls == []
    runs.pop().resume()
    # Saving it again, as a deployment would, forgets the access token and keeps the rotated one.
    connect(receiver.url, name, auth=oauth(other.url, "refresh_token", refreshToken="refresh-1"))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda run: run.resume(), runs))

    assert bearers(receiver) == ["first-token"] + ["second-token"] * 4
    assert [parse_qs(call.body.decode())["refresh_token"] for call in other.calls] == [
        ["refresh-1"],
        ["refresh-2"],
    ]


def test_saving_a_connection_during_a_renewal_does_not_spend_its_token_twice(api, connect, receiver, other):
    other.script, auth = (
        [issued("token", "refresh-2")],
        oauth(other.url, "refresh_token", refreshToken="refresh-1"),
    )
    name = connect(receiver.url, auth=auth)
    first, second = (api.start(on(name, wait())) for _ in range(2))
    other.gate.clear()
    api.abandon("starter", f"{first.path}/resume")
    eventually(lambda: other.calls)

    connect(receiver.url, name, auth=auth)
    api.abandon("starter", f"{second.path}/resume")
    other.gate.set()

    assert first.reaches("completed") and second.reaches("completed") and len(other.calls) == 1


def test_a_token_that_is_rotated_while_the_scope_changes_is_kept(api, connect, receiver, other):
    other.script = [issued("narrow", "refresh-2"), issued("wide", "refresh-3")]
    name = connect(receiver.url, auth=(auth := oauth(other.url, "refresh_token", refreshToken="refresh-1")))
    run = api.start(on(name, wait()))
    other.gate.clear()
    api.abandon("starter", f"{run.path}/resume")
    eventually(lambda: other.calls)

    connect(receiver.url, name, auth=auth | {"scope": "more"})
    other.gate.set()

    assert run.reaches("completed") and bearers(receiver) == ["wide"]
    assert b"refresh-2" in other.calls[1].body


def test_a_token_is_renewed_when_its_time_is_up_or_it_is_turned_down(api, connect, receiver, other):
    other.script, receiver.script = (
        [issued("token-1", life=1), issued("token-2"), issued("token-3")],
        [200, 401],
    )
    name = connect(receiver.url, auth=oauth(other.url, scope="pay", clientAuth="body"))

    run = api.start(on(name, post("first", "/first", connection=name), timer("nap", "PT2S")))

    assert run.reaches("completed") and bearers(receiver) == ["token-1", "token-2", "token-3"]
    assert parse_qs(other.calls[0].body.decode()) == {
        "grant_type": ["client_credentials"],
        "scope": ["pay"],
        "client_id": ["app"],
        "client_secret": ["client-secret"],
    }


def test_revoked_credentials_hold_the_write_until_they_are_mended(api, connect, receiver, other):
    other.script = [(400, {}, b'{"error": "invalid_grant"}'), issued("good-token")]
    name = connect(receiver.url, auth=oauth(other.url, "refresh_token", refreshToken="revoked"))
    run = api.start(on(name))

    assert (run.pause()["kind"], "invalid_grant" in run.pause()["problem"], receiver.calls) == (
        "held",
        True,
        [],
    )
    assert run.resume("admin").status == 403
    connect(receiver.url, name, auth=oauth(other.url, "refresh_token", refreshToken="granted"))

    assert run.reaches("completed") and bearers(receiver) == ["good-token"]


def test_a_static_key_that_is_turned_down_or_a_missing_connection_waits_for_an_operator(
    api, connect, receiver
):
    receiver.script = [401]
    runs = [
        api.start(on(name))
        for name in (connect(receiver.url, auth={"type": "bearer", "token": "old"}), "nowhere")
    ]

    assert [run.pause()["problem"].rpartition(": ")[2] for run in runs] == [
        "HTTP 401",
        "there is no such connection",
    ]
    for run, outcome, status in zip(runs, ["did_not_happen", "fail"], ["completed", "failed"], strict=True):
        api.post(
            "admin",
            f"/dispatches/{run.pause()['dispatchId']}/resolve",
            {"outcome": outcome, "reason": "Checked"},
        )
        assert run.reaches(status)


def test_a_hidden_secret_can_be_saved_again_but_not_pointed_elsewhere(api, connect, receiver, other):
    name = connect(receiver.url, auth={"type": "bearer", "token": "t0ken!"})
    [shown] = [each for each in api.get("admin", "/connections").data["connections"] if each["name"] == name]

    def save(user="admin", **changes):
        return api.call(user, "PUT", f"/connections/{name}", shown | changes)

    assert [save().status, save(baseUrl=other.url).status, save("starter").status] == [200, 400, 403]
    assert (
        "PAUSEGATE_SECRET_"
        in save(auth={"type": "bearer", "token": {"env": "PAUSEGATE_SIGNING_KEY"}}).error["message"]
    )
    api.start(on(name))
    assert bearers(receiver) == ["t0ken!"]


def test_a_marked_secret_appears_nowhere(new_stack, receiver, other, tmp_path):
    mark = f"MARK{secrets.token_hex(6)}"
    stack = new_stack(PAUSEGATE_ALLOWED_NETWORKS="", PAUSEGATE_SECRET_KEY=f"{mark}-env").start()
    api = stack.api
    auths = {
        "stored": {"type": "bearer", "token": f"{mark}-stored"},
        "environment": {"type": "basic", "username": "app", "password": {"env": "PAUSEGATE_SECRET_KEY"}},
        "oauth": oauth(
            other.url, "refresh_token", clientSecret=f"{mark}-client", refreshToken=f"{mark}-refresh"
        ),
        "revoked": oauth(other.url, clientSecret=f"{mark}-client"),
        "broken": {"type": "bearer", "token": f"{mark}\x01"},
    }
    file = tmp_path / "connections.json"
    file.write_text(
        json.dumps(
            {
                "connections": [
                    {"name": name, "baseUrl": receiver.url, "auth": auth} for name, auth in auths.items()
                ]
            }
        )
    )
    seen = [stack.cli("connection", "apply", file), stack.cli("connection", "list", "--json")]
    encoded = base64.b64encode(f"app:{mark}-env".encode()).decode()
    other.script = [
        issued(f"{mark}-access", f"{mark}-rotated"),
        (401, {}, json.dumps({"error": f"{mark}-client"}).encode()),
    ]
    echoes = [f"{mark}-stored", f"Basic {encoded}", f"{mark}-access"]
    receiver.script = [
        (status, {}, json.dumps({"id": echo, echo: [echo]}).encode())
        for status, echo in zip([200, 422, 500], echoes, strict=True)
    ]

    for name in auths:
        run = api.start(
            flow(
                approval(binds=["pay"]),
                post("pay", "/pay", connection=name),
                assign("keep", got="{pay}"),
                wait(),
            )
        )
        seen += [run.vote().body, run.read(), api.get("admin", f"{run.path}/evidence").body]
        seen += [event.SerializeToString() for event in stack.temporal.history(run.id).events]

    assert [call.headers["authorization"].removeprefix("Bearer ") for call in receiver.calls] == echoes
    assert "PAUSEGATE_ALLOWED_NETWORKS" in api.start(flow(post("pay", receiver.url))).first.error["message"]
    seen += [api.download("admin", path).text for path in ("/connections", "/dispatches", "/audit/export")]
    seen += [
        api.call(
            "admin",
            "PUT",
            "/connections/x",
            {"baseUrl": f"https://a:{mark}@b", "auth": {"type": "bearer", "value": mark}},
        ).body
    ]
    seen += [stack.sql(f"SELECT * FROM {table}") for table in metadata.tables]
    seen += [process.log.read_text() for process in stack.processes]
    whole = "".join(repr([tuple(row) for row in part] if isinstance(part, list) else part) for part in seen)
    assert "[hidden]" in whole and mark not in whole and encoded not in whole


def test_the_lookup_asks_for_the_key_that_the_body_carried(api, connect, new_bank):
    bank = new_bank(answers="never")
    lookup = {"url": "/?ref={$idempotencyKey}", "idPath": "found.0.id", "settle": "PT0.1S"}
    name = connect(bank.url, idempotency={"lookup": lookup})

    api.start(
        on(
            name,
            headers={"Idempotency-Key": f"order-{name}"},
            body={"ref": "{$idempotencyKey}"},
            timeoutMs=2000,
        )
    ).reaches("completed")

    assert len(bank.payments) == 1


def test_a_delete_is_not_settled_by_finding_the_thing(api, connect, receiver):
    name = connect(receiver.url, idempotency={"lookup": {"url": "/f?ref={$body.ref}", "idPath": "id"}})
    receiver.script = [503]

    api.start(on(name, method="DELETE", body={"ref": "A"})).reaches("completed")

    assert [call.method for call in receiver.calls] == ["DELETE", "DELETE"]


def test_a_cut_answer_that_may_hold_an_error_is_in_doubt(api, connect, receiver):
    receiver.script = [(200, {"content-length": 200}, b'{"ok":false,"error":"channel_not_found"')]

    assert api.start(on(connect(receiver.url, errorPath="error"))).pause()["kind"] == "unknown_outcome"


def test_a_token_url_that_repeats_a_refused_token_is_not_hammered(api, connect, receiver, other):
    other.script, receiver.script = [issued("cached-token")] * 50, [401] * 5

    assert api.start(on(connect(receiver.url, auth=oauth(other.url)))).pause()["kind"] == "held"
    assert len(other.calls) == 2


def test_a_write_in_doubt_is_not_repeated_to_another_account(api, connect, receiver):
    def sign_in(user, name=None):
        auth = {"type": "basic", "username": user, "password": "password"}
        return connect(receiver.url, name, auth=auth, idempotency={"window": "PT1H"})

    name, receiver.script = sign_in("first"), [504]
    receiver.gate.clear()
    flow_name = api.publish(on(name))
    api.abandon("starter", f"/automation/{flow_name}/trigger")
    eventually(lambda: receiver.calls)
    sign_in("second", name)
    receiver.gate.set()

    assert (api.paused_run(flow_name).pause()["kind"], len(receiver.calls)) == ("unknown_outcome", 1)


def test_a_token_replaced_during_an_attempt_is_used_next(api, connect, receiver):
    name, receiver.script = connect(receiver.url, auth={"type": "bearer", "token": "old-token"}), [401]
    receiver.gate.clear()
    flow_name = api.publish(on(name))
    api.abandon("starter", f"/automation/{flow_name}/trigger")
    eventually(lambda: receiver.calls)
    connect(receiver.url, name, auth={"type": "bearer", "token": "new-token"})
    receiver.gate.set()

    eventually(lambda: api.runs(flow_name, status="completed"))
    assert bearers(receiver) == ["old-token", "new-token"]


def test_a_rotated_refresh_token_outlasts_a_new_host(api, connect, receiver, other):
    auth = oauth(other.url, "refresh_token", refreshToken="refresh-0")
    other.script = [issued("access-1", "refresh-1", life=0), issued("access-2", "refresh-2")]
    name = connect(receiver.url, auth=auth)
    api.start(on(name))

    api.start(on(connect(other.url, name, auth=auth)))

    assert (
        b"refresh-1" in other.calls[1].body and other.calls[2].headers["authorization"] == "Bearer access-2"
    )


def test_a_lookup_whose_credentials_are_refused_waits_for_new_ones(api, connect, receiver):
    name, receiver.script = (
        connect(receiver.url, auth={"type": "bearer", "token": "old-token"}),
        ["drop", 401],
    )
    run = api.start(on(name, idempotency={"lookup": {"url": "/f?r={$idempotencyKey}", "idPath": "id"}}))
    assert run.pause()["kind"] == "unknown_outcome"

    connect(receiver.url, name, auth={"type": "bearer", "token": "new-token"})

    run.reaches("completed")
    assert [call.method for call in receiver.calls] == ["POST", "GET", "GET"]


def test_a_yaml_error_does_not_show_a_secret(stack, tmp_path):
    (file := tmp_path / "connections.yaml").write_text("connections:\n  - auth: {token: *MARKED-secret}\n")

    refused = stack.cli("connection", "apply", file)

    assert (refused.returncode, "MARKED" in refused.stderr) == (1, False)
