"""What a sender asks for, and the part of it that is safe to store and show."""

import hashlib
import re
from dataclasses import dataclass

from pausegate.interpreter.values import Json, JsonObject, encode

INBOX, EMAIL, WEBHOOK = "inbox", "email", "webhook"

DEFAULT_TOPIC = "notification"
MAX_LABEL_LENGTH = 256
MAX_TITLE_LENGTH = 500
MAX_MESSAGE_LENGTH = 20_000
MAX_LINK_LENGTH = 2_000

_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
# Browsers read `//host` as another site, take `\` for `/`, and skip tabs and line breaks.
_LINK = re.compile(r"(https?://(?=[^/?#])|/(?!/))[^\\]*", re.IGNORECASE | re.ASCII)


@dataclass(frozen=True)
class Notice:
    id: str
    recipients: list[str]
    title: str
    message: str | None = None
    topic: str | None = None
    action_url: str | None = None
    severity: str | None = None
    channels: list[str] | None = None
    payload: Json = None
    source_object: str | None = None
    source_id: str | None = None
    actor_id: str | None = None


def stable_id(*parts: str) -> str:
    """Fit for an index, a header and a URL, whatever the parts hold."""
    return "ntf_" + hashlib.sha256(encode([storable(part) for part in parts])).hexdigest()[:32]


def storable(text: str) -> str:
    return _UNSTORABLE.sub("\ufffd", text)


def stored_content(notice: Notice) -> JsonObject:
    """Mends what it cannot keep: a refusal here would hold up the sender's whole transaction."""
    return {
        "topic": _cut(notice.topic, MAX_LABEL_LENGTH) or DEFAULT_TOPIC,
        "title": _cut(notice.title, MAX_TITLE_LENGTH) or "",
        "message": _cut(notice.message, MAX_MESSAGE_LENGTH) or "",
        "action_url": _link(notice.action_url or ""),
        "severity": _cut(notice.severity, MAX_LABEL_LENGTH),
        "payload": _encodable(notice.payload),
        "source_object": _cut(notice.source_object, MAX_LABEL_LENGTH),
        "source_id": _cut(notice.source_id, MAX_LABEL_LENGTH),
        "actor_id": _cut(notice.actor_id, MAX_LABEL_LENGTH),
    }


def _cut(text: str | None, limit: int) -> str | None:
    return text and storable(text if len(text) <= limit else text[: limit - 1] + "…")


def _link(url: str) -> str | None:
    link = url.strip().replace(" ", "%20")
    return link if len(link) <= MAX_LINK_LENGTH and link.isprintable() and _LINK.fullmatch(link) else None


def _encodable(payload: Json) -> Json:
    try:
        encode(payload)
    except UnicodeError:
        return None
    return payload
