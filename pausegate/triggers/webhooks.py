"""Starts a flow for a signed call from another system, once for each delivery."""

import hmac
from codecs import BOM_UTF8
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

from standardwebhooks import Webhook, WebhookVerificationError

from pausegate.errors import FlowNotFound, InvalidSignature, NotFound, ValidationFailed, refusal_of
from pausegate.flows import catalog
from pausegate.flows.catalog import Published
from pausegate.interpreter import values
from pausegate.interpreter.beginning import Trigger
from pausegate.interpreter.messages import Subject
from pausegate.interpreter.nodes.start import STANDARD_SECRET
from pausegate.runs.answers import Ticket, once, request_key
from pausegate.runs.context import Context
from pausegate.runs.inbox import Waiter
from pausegate.runs.run import new_id
from pausegate.runs.start import start_event_id, start_run

DEFAULT_HOOK = "default"
SIGNATURE_HEADER = "x-objectstack-signature"


@dataclass(frozen=True)
class Received:
    # None if the start condition was false.
    run_id: str | None
    is_repeat: bool


async def receive(
    context: Context, flow_name: str, hook_id: str, headers: Mapping[str, str], body: bytes
) -> Received:
    published, secret = await _find_hook(context, flow_name, hook_id)
    delivery_id = _verified_delivery(secret, headers, body)
    try:
        payload = values.parse(body.removeprefix(BOM_UTF8).strip() or b"{}")
    except values.BadValueError as error:
        raise refusal_of("The body is not valid", error) from None
    if not isinstance(payload, dict):
        raise ValidationFailed("The body must be a JSON object")
    key = request_key(delivery_id or values.fingerprint(payload), ["hook", flow_name], payload)
    trigger = Trigger(new_id("run"), payload, subject=Subject(payload))

    async def attempt() -> Ticket | None:
        async with context.transaction() as tx:
            run = await start_run(tx, published, trigger, {"type": "api"}, waiter=Waiter(trigger.run_id, key))
        return Ticket.after(tx, run, start_event_id(run.id)) if run else None

    ticket = await once(context, key, attempt)
    return Received(ticket.run_id, ticket.run_id != trigger.run_id) if ticket else Received(None, False)


async def _find_hook(context: Context, flow_name: str, hook_id: str) -> tuple[Published, str]:
    """The caller has no token, so it is not told which flows exist."""
    with suppress(FlowNotFound):
        async with context.database.read() as sql:
            published = await catalog.current(sql, flow_name)
        config = published.flow.start.config
        if config.secret and hook_id == (config.hook_id or DEFAULT_HOOK):
            return published, config.secret
    raise NotFound("There is no such webhook")


def _verified_delivery(secret: str, headers: Mapping[str, str], body: bytes) -> str | None:
    """The delivery's id, if it has one."""
    if secret.startswith(STANDARD_SECRET):
        try:
            Webhook(secret).verify(body, dict(headers), json_parse=False)
        except WebhookVerificationError as error:
            raise InvalidSignature(f"The Standard Webhooks signature was refused: {error}") from None
        return headers["webhook-id"]
    expected = f"sha256={hmac.digest(secret.encode(), body, 'sha256').hex()}"
    if not hmac.compare_digest(expected.encode(), headers.get(SIGNATURE_HEADER, "").lower().encode()):
        raise InvalidSignature(f"Send {SIGNATURE_HEADER}: sha256=<hex HMAC-SHA256 of the body>")
    return headers.get("x-idempotency-key") or headers.get("idempotency-key")
