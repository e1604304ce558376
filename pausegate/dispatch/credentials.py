"""A connection's credentials, fetched as each attempt is about to be made and never before."""

import asyncio
import base64
import os
from datetime import timedelta
from urllib.parse import urlencode

from sqlalchemy import update

from pausegate.connections.definition import SECRET_KEYS, Auth, Secret
from pausegate.connections.store import Stored, end_renewal
from pausegate.connections.vault import unseal
from pausegate.dispatch.sender import Access, Sender, as_problem
from pausegate.errors import NoEncryptionKey
from pausegate.interpreter.messages import HttpRequest
from pausegate.interpreter.nodes.calls import CONTENT_TYPES
from pausegate.interpreter.values import JsonObject, fingerprint
from pausegate.runs.context import Context, now
from pausegate.settings import Settings
from pausegate.store.chores import through_outages
from pausegate.store.tables import connections

RENEWAL_MS = 20_000
ASSUMED_LIFE_SECONDS = 300
# A shorter one, such as the password "x" beside a key, would garble every answer.
SHORTEST_SCRUBBED = 6


class CredentialsProblem(Exception):
    """Nothing can be sent until an operator has mended it, or with `may_pass` until later."""

    def __init__(self, message: str, may_pass: bool = False) -> None:
        super().__init__(message)
        self.may_pass = may_pass


def access_for(settings: Settings, stored: Stored, refused: Access | None = None) -> Access | None:
    """None if an OAuth token has to be renewed first, as it has if it is the one that was `refused`."""
    auth, url = stored.connection.auth, stored.connection.base_url
    if auth is None:
        return Access(url)
    name, secrets = "authorization", secrets_of(settings, stored, auth)
    if auth.type == "basic":
        secrets["encoded"] = _basic(auth.username, secrets["password"])
        value = f"Basic {secrets['encoded']}"
    elif auth.type == "header":
        name, value = (auth.header or "").lower(), secrets["value"]
    elif auth.type == "bearer":
        value = f"Bearer {secrets['token']}"
    else:
        tokens = _tokens(settings, stored, secrets)
        secrets["issued"] = tokens.get("accessToken", "")
        if tokens.get("goodUntil", 0) <= now().timestamp() or (
            refused and refused.issue == stored.sealed_tokens
        ):
            return None
        value = f"Bearer {secrets['issued']}"
    if not (value.isascii() and value.isprintable()):
        raise CredentialsProblem("its secret has characters that a header cannot hold")
    return Access(url, {name: value}, _worth_scrubbing(secrets), stored.sealed_tokens)


async def renew(context: Context, stored: Stored) -> None:
    """While another worker is at it, this only waits a moment. So read the connection again, and repeat."""
    name, auth = stored.connection.name, stored.connection.auth
    assert auth is not None and auth.token_url is not None
    lease = now() + timedelta(milliseconds=RENEWAL_MS * 1.5)
    unchanged = update(connections).filter_by(
        name=name, tokens=stored.sealed_tokens, secrets=stored.sealed_secrets
    )
    is_free = connections.c.renewing_until.is_(None) | (connections.c.renewing_until < now())
    async with context.database.transaction() as sql:
        is_ours = (await sql.execute(unchanged.where(is_free).values(renewing_until=lease))).rowcount
    if not is_ours:
        return await asyncio.sleep(0.2)
    issued = None

    async def keep() -> None:
        async with context.database.transaction() as sql:
            await end_renewal(sql, context.settings, stored.connection, issued)

    try:
        issued = await _ask_for_tokens(context.settings, context.sender, stored, auth)
    finally:
        await through_outages(keep)  # a rotated refresh token exists only here
    return None


async def _ask_for_tokens(settings: Settings, sender: Sender, stored: Stored, auth: Auth) -> JsonObject:
    secrets = secrets_of(settings, stored, auth)
    refresh_token = _tokens(settings, stored, secrets).get("refreshToken") or secrets.get("refreshToken")
    form = {"grant_type": auth.type, "scope": auth.scope, "refresh_token": refresh_token}
    headers = {"content-type": CONTENT_TYPES["form"], "accept": "application/json"}
    if auth.client_auth == "body":
        form |= {"client_id": auth.client_id, "client_secret": secrets["clientSecret"]}
    else:
        headers["authorization"] = f"Basic {_basic(auth.client_id, secrets['clientSecret'])}"
    request = HttpRequest(
        "POST",
        auth.token_url or "",
        headers,
        urlencode({key: value for key, value in form.items() if value}),
        RENEWAL_MS,
    )
    answer = await sender.send(request, Access(auth.token_url))
    said = answer.response if isinstance(answer.response, dict) else {}
    if answer.problem or not isinstance(said.get("access_token"), str):
        # Only a standard code is repeated: the rest of the answer could quote a secret.
        code = next(
            (code for code in _OAUTH_ERRORS if said.get("error") == code),
            answer.status and f"HTTP {answer.status}",
        )
        raise CredentialsProblem(
            as_problem(f"no token was issued: {code or 'the token URL gave no answer'}"), answer.may_pass
        )
    life = str(said.get("expires_in"))
    seconds = min(int(life[:9]), 86_400) if life.isdecimal() else ASSUMED_LIFE_SECONDS
    return {
        "accessToken": said["access_token"],
        "goodUntil": int(now().timestamp() + max(seconds * 0.9, 2)),
        "refreshToken": refresh_token and (said.get("refresh_token") or refresh_token),
        "origin": fingerprint(secrets.get("refreshToken")),
    }


_OAUTH_ERRORS = ("invalid_grant", "invalid_client", "invalid_scope", "invalid_request", "unauthorized_client")


def secrets_of(settings: Settings, stored: Stored, auth: Auth) -> dict[str, str]:
    secrets = _opened(settings, stored.sealed_secrets)
    for name, field in Auth.model_fields.items():
        if isinstance(secret := getattr(auth, name), Secret):
            if not os.environ.get(secret.env):
                raise CredentialsProblem(f"{secret.env} is not set on the worker")
            secrets[field.alias or name] = os.environ[secret.env]
        elif field.alias in SECRET_KEYS and secret is not None and field.alias not in secrets:
            raise CredentialsProblem(f"its {field.alias} has not been given since it was imported")
    return {
        key: value.strip("\r\n") if key == "password" else value.strip() for key, value in secrets.items()
    }


def _tokens(settings: Settings, stored: Stored, secrets: JsonObject) -> JsonObject:
    """Those that descend from the refresh token which the operator gave last."""
    tokens = _opened(settings, stored.sealed_tokens)
    return tokens if tokens.get("origin") == fingerprint(secrets.get("refreshToken")) else {}


def _opened(settings: Settings, sealed: str | None) -> JsonObject:
    try:
        return unseal(settings, sealed)
    except NoEncryptionKey as error:
        raise CredentialsProblem(error.message) from None


def _basic(user: str | None, password: str) -> str:
    return base64.b64encode(f"{user}:{password}".encode()).decode()


def _worth_scrubbing(secrets: dict[str, str]) -> list[str]:
    return sorted(
        (secret for secret in secrets.values() if len(secret) >= SHORTEST_SCRUBBED), key=len, reverse=True
    )
