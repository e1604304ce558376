"""Carries a notification to the operator's endpoint, signed as Standard Webhooks describes."""

from collections.abc import Callable
from datetime import UTC, datetime

import httpx
from pydantic import AnyUrl
from standardwebhooks.webhooks import Webhook

from pausegate.interpreter.values import JsonObject, encode, timestamp
from pausegate.notifications.carrier import Parcel, Undelivered


class WebhookCarrier:
    def __init__(
        self, url: AnyUrl, secret: str, event_of: Callable[[Parcel], tuple[str, JsonObject]]
    ) -> None:
        self._event_of = event_of
        self._url = str(url)
        self._signer = Webhook(secret)
        self._tls = httpx.create_ssl_context()

    async def carry(self, parcel: Parcel) -> None:
        (kind, data), now = self._event_of(parcel), datetime.now(UTC)
        body = encode(
            {"type": kind, "timestamp": timestamp(parcel.notification["created_at"]), "data": data}
        ).decode()
        headers = {
            "content-type": "application/json",
            "user-agent": "pausegate",
            "webhook-id": parcel.id,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": self._signer.sign(parcel.id, now, body),
        }
        # Streamed, so that the answer's body is never read. The outbox sets the time limit.
        async with (
            httpx.AsyncClient(verify=self._tls, timeout=None, trust_env=False) as client,
            client.stream("POST", self._url, content=body.encode(), headers=headers) as response,
        ):
            if not response.is_success:
                raise Undelivered(f"HTTP {response.status_code}")


def notice_event(parcel: Parcel) -> tuple[str, JsonObject]:
    notification = parcel.notification
    data = {
        "id": notification["id"],
        "recipients": [{"id": id_, "email": parcel.addresses.get(id_)} for id_ in notification["recipients"]],
        "topic": notification["topic"],
        "title": notification["title"],
        "body": notification["message"],
        "actionUrl": notification["action_url"],
        "severity": notification["severity"],
        "payload": notification["payload"],
        "sourceObject": notification["source_object"],
        "sourceId": notification["source_id"],
        "actorId": notification["actor_id"],
    }
    return "notification.sent", data
