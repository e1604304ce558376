import base64
import hmac
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest
from standardwebhooks import Webhook

from tests.rig.api import Run
from tests.rig.flows import assign, flow, node

SECRET = "shared with the sender"
BODY = b'{"supplier": "Acme", "amount": 19.99}'


def hooked(api, secret=SECRET, **config):
    start = node("start", "start", triggerType="api", hookId="intake", secret=secret, **config)
    return api.publish(
        flow(start, assign("note", trail="{record.supplier}:{amount}"), type="api", runAs="system")
    )


def deliver(api, name, body=BODY, delivery="d-1", secret=SECRET, hook="intake"):
    headers = {"x-objectstack-signature": f"sha256={hmac.digest(secret.encode(), body, 'sha256').hex()}"}
    headers |= {"x-idempotency-key": delivery} if delivery else {}
    return api.post(None, f"/automation/hooks/{name}/{hook}", body, headers=headers)


def test_a_signed_call_starts_the_flow_with_its_body(api):
    name = hooked(api)

    reply = deliver(api, name)

    assert (reply.status, reply.data["duplicate"]) == (202, False)
    assert Run(api, name, reply.data["runId"]).reaches("completed")["output"]["trail"] == "Acme:19.99"


@pytest.mark.parametrize("delivery", ["d-1", None])
def test_simultaneous_copies_of_a_delivery_start_one_run(api, delivery):
    name = hooked(api)

    with ThreadPoolExecutor(8) as pool:
        replies = [
            reply.data for reply in pool.map(lambda _: deliver(api, name, delivery=delivery), range(8))
        ]

    assert {reply["runId"] for reply in replies} == {run["id"] for run in api.runs(name)}
    assert sorted(reply["duplicate"] for reply in replies) == [False] + [True] * 7
    assert deliver(api, name, delivery="d-2").data["duplicate"] is False


def test_a_call_that_is_refused_starts_nothing(api):
    name, unhooked = hooked(api), api.publish(flow(type="api"))

    assert deliver(api, name, secret="a guess").refusal == (401, "INVALID_SIGNATURE")
    assert api.post(None, f"/automation/hooks/{name}/intake", BODY).refusal == (401, "INVALID_SIGNATURE")
    assert (
        deliver(api, name, b"[1]").refusal == deliver(api, name, b"{").refusal == (400, "VALIDATION_FAILED")
    )
    absent = [
        deliver(api, name, hook="other"),
        deliver(api, unhooked, hook="default"),
        deliver(api, "no%00flow"),
    ]
    assert {(reply.status, reply.error["message"]) for reply in absent} == {(404, "There is no such webhook")}
    assert api.trigger(name).refusal == (403, "PERMISSION_DENIED")
    api.post("admin", f"/automation/{name}/toggle", {"enabled": False})
    assert deliver(api, name).refusal == (409, "FLOW_DISABLED")
    assert api.runs(name) == []
    assert SECRET not in str(api.get("starter", f"/automation/{name}").data)


def test_a_standard_webhook_cannot_be_replayed_under_another_id_or_later(api):
    secret = "whsec_" + base64.b64encode(b"k" * 24).decode()
    name = hooked(api, secret)

    def send(at, sent_id="msg_1"):
        signature = Webhook(secret).sign("msg_1", at, BODY.decode())
        headers = {
            "webhook-id": sent_id,
            "webhook-timestamp": str(int(at.timestamp())),
            "webhook-signature": signature,
        }
        return api.post(None, f"/automation/hooks/{name}/intake", BODY, headers=headers)

    now = datetime.now(UTC)
    assert [send(now).data["duplicate"] for _ in range(2)] == [False, True]
    assert send(now, "msg_2").status == send(now - timedelta(hours=1)).status == 401
