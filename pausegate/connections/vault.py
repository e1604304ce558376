"""Secrets at rest."""

from base64 import b64decode, urlsafe_b64encode

from cryptography.fernet import Fernet, InvalidToken, MultiFernet

from pausegate.errors import NoEncryptionKey
from pausegate.interpreter.values import JsonObject, decode, encode
from pausegate.settings import Settings


def _cipher(settings: Settings) -> MultiFernet:
    if not settings.encryption_keys:
        raise NoEncryptionKey(
            "Secrets are stored encrypted: set PAUSEGATE_ENCRYPTION_KEYS to `openssl rand -base64 32`"
        )
    return MultiFernet([Fernet(urlsafe_b64encode(b64decode(key))) for key in settings.encryption_keys])


def seal(settings: Settings, secrets: JsonObject) -> str:
    return _cipher(settings).encrypt(encode(secrets)).decode()


def unseal(settings: Settings, sealed: str | None) -> JsonObject:
    try:
        secrets: JsonObject = decode(_cipher(settings).decrypt(sealed)) if sealed else {}
    except InvalidToken:
        raise NoEncryptionKey(
            "None of PAUSEGATE_ENCRYPTION_KEYS opens this connection's secrets; "
            "if their key is lost, delete the connection and save it anew"
        ) from None
    return secrets
