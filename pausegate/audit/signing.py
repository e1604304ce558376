"""Ed25519 signatures over canonical JSON. The private key is a setting, and never in the database."""

import base64
import hashlib
import re
from collections.abc import Sequence
from datetime import UTC, datetime

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from sqlalchemy import select
from sqlalchemy.ext.asyncio import AsyncConnection

from pausegate.audit.log import note_change
from pausegate.errors import NoSigningKey, ValidationFailed
from pausegate.interpreter.values import Json, JsonObject, canonical_json
from pausegate.store.database import insert
from pausegate.store.tables import public_keys
from pausegate.views import Timestamp, View

ALGORITHM = "Ed25519"
_PEM = re.compile(rb"-----BEGIN PUBLIC KEY-----.+?-----END PUBLIC KEY-----", re.DOTALL)


class PublicKey(View):
    id: str
    pem: str
    first_used_at: Timestamp


class Signer:
    def __init__(self, secret: str | None) -> None:
        if secret is None:
            raise NoSigningKey(
                "Nothing can be signed: set PAUSEGATE_SIGNING_KEY to `openssl rand -base64 32`"
            )
        self._key = Ed25519PrivateKey.from_private_bytes(base64.b64decode(secret))
        public = self._key.public_key()
        self.key_id = _id_of(public)
        self.pem = public.public_bytes(
            serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo
        ).decode()

    async def register(self, sql: AsyncConnection, actor_id: str) -> None:
        """Keeps the public key, so that what it signed can be checked after a rotation."""
        row = {"id": self.key_id, "pem": self.pem, "first_used_at": datetime.now(UTC)}
        if (await sql.execute(insert(sql, public_keys).on_conflict_do_nothing(), row)).rowcount:
            await note_change(sql, "keys", "use_signing_key", actor_id, key_id=self.key_id)

    def sign(self, name: str, content: JsonObject) -> JsonObject:
        value = self._key.sign(canonical_json(content)).hex()
        return {name: content, "signature": {"algorithm": ALGORITHM, "keyId": self.key_id, "value": value}}


async def keys_used(sql: AsyncConnection) -> list[PublicKey]:
    rows = await sql.execute(select(public_keys).order_by(public_keys.c.first_used_at))
    return [PublicKey.model_validate(dict(row)) for row in rows.mappings()]


def read_public_keys(content: bytes) -> list[Ed25519PublicKey]:
    try:
        keys = [serialization.load_pem_public_key(block) for block in _PEM.findall(content)]
    except (ValueError, UnsupportedAlgorithm):
        keys = []
    return [key for key in keys if isinstance(key, Ed25519PublicKey)]


def verified(document: Json, name: str, keys: Sequence[Ed25519PublicKey]) -> JsonObject:
    """The signed content. The document may still be in the API's envelope, and may hold nothing else."""
    if isinstance(document, dict) and document.keys() == {"success", "data"} and document["success"] is True:
        document = document["data"]
    signature = document.get("signature") if isinstance(document, dict) else None
    if not (
        isinstance(signature, dict)
        and document.keys() == {name, "signature"}
        and signature.keys() == {"algorithm", "keyId", "value"}
        and signature["algorithm"] == ALGORITHM
        and re.fullmatch("[0-9a-f]{128}", str(signature["value"]))
    ):
        raise ValidationFailed(
            f"This is not signed as Pausegate signs: it needs just '{name}' and 'signature'"
        )
    if not (key := next((key for key in keys if _id_of(key) == signature["keyId"]), None)):
        raise ValidationFailed(
            f"It names the key {signature['keyId']!r:.80}, which is not among the public keys given"
        )
    try:
        key.verify(bytes.fromhex(str(signature["value"])), canonical_json(document[name]))
    except InvalidSignature:
        raise ValidationFailed("The signature does not match: something in it was changed") from None
    content: JsonObject = document[name]
    return content


def _id_of(key: Ed25519PublicKey) -> str:
    return hashlib.sha256(key.public_bytes_raw()).hexdigest()[:16]
