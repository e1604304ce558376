import secrets
from decimal import Decimal

import httpx
import pytest

from pausegate import errors
from pausegate.client import AsyncClient, Client
from tests.rig.flows import approval, flow, post, wait


def test_a_run_from_start_to_receipt(stack, api, receiver):
    definition = flow(wait(), approval(), post("pay", receiver.url), inputs=["amount"], outputs=["amount"])
    admin, starter, clerk = (Client(api.url, stack.tokens[user]) for user in ("admin", "starter", "clerk"))
    with admin, starter, clerk:
        name, key = admin.publish(definition)["name"], secrets.token_hex(4)
        started = starter.start(name, {"amount": Decimal("19.99")}, business_key=key)
        assert [(pause.kind, pause.signal) for pause in started.waiting_for] == [("signal", "go")]

        [pause] = starter.signal("go", business_key=key).waiting_for
        with pytest.raises(errors.PermissionDenied):
            starter.resume(name, started.run_id)
        with pytest.raises(errors.PayloadChanged):
            clerk.act(pause.request_id, "approve", payload_hash="0" * 64)
        assert clerk.act(pause.request_id, "approve", "Fine").finalized
        assert [action.action for action in starter.actions(pause.request_id)][-1] == "approve"

        run = admin.run(started.run_id)
        assert (run.status, run.output["amount"]) == ("completed", Decimal("19.99"))
        assert [each.id for each in admin.runs(name).items] == [run.id]
        assert admin.dispatch(run.dispatches[0].id).url.startswith(receiver.url)
        assert run.id in str(admin.receipt(name, run.id))
        with pytest.raises(errors.RunNotFound):
            admin.run("run_unknown")


async def test_the_async_client_has_the_same_methods(stack, api):
    async with AsyncClient(api.url, stack.tokens["admin"]) as client:
        name = (await client.publish(flow(wait())))["name"]
        started = await client.start(name)
        assert (await client.resume(name, started.run_id)).status == "completed"
        await client.toggle(name, False)
        with pytest.raises(errors.FlowDisabled):
            await client.start(name)


def test_a_lost_answer_is_asked_for_again_under_the_same_key(receiver):
    receiver.script = ["drop", 503, (200, {"location": "/runs/run_1"}, b'{"data": {"status": "paused"}}')]

    with Client(receiver.url, "token") as client:
        assert client.start("expense").run_id == "run_1"

    first, *repeats = (call.headers["idempotency-key"] for call in receiver.calls)
    assert repeats == [first, first]


def test_a_vote_whose_answer_was_lost_is_not_sent_again(receiver):
    receiver.script = ["drop"]

    with Client(receiver.url, "token") as client, pytest.raises(httpx.TransportError):
        client.act("areq_1", "approve")

    assert len(receiver.calls) == 1


def test_an_id_cannot_name_another_route(receiver):
    with Client(receiver.url, "token") as client, pytest.raises(ValueError, match="not a name"):
        client.request("../../automation")
