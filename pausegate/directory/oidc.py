"""An OpenID Connect issuer: signing in there, and checking its tokens."""

import asyncio
import hashlib
from dataclasses import dataclass
from urllib.parse import quote_plus

import httpx
import jwt
from jwt.utils import base64url_encode

from pausegate.errors import IssuerUnavailable, Unauthenticated
from pausegate.interpreter import values
from pausegate.interpreter.values import JsonObject

ALGORITHMS = ["RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "EdDSA"]
CLOCK_SKEW_SECONDS = 30
ANSWER_SECONDS = 5
# A token with an unknown key makes the keys be fetched again, but anyone can send one.
REFETCH_SECONDS = 2


@dataclass(frozen=True, repr=False)
class Attempt:
    """One sign-in by the authorization code flow, with PKCE."""

    client_id: str
    client_secret: str | None
    scopes: str
    redirect_uri: str
    state: str
    nonce: str
    verifier: str


@dataclass
class Issuer:
    url: str
    _found: tuple[JsonObject, jwt.PyJWKClient] | None = None

    async def metadata(self) -> JsonObject:
        return (await self._discover())[0]

    async def claims(self, token: str, audience: str) -> JsonObject:
        try:
            jwt.get_unverified_header(token)
            key = await asyncio.to_thread((await self._discover())[1].get_signing_key_from_jwt, token)
            claims = jwt.decode(
                token,
                key.key,
                ALGORITHMS,
                audience=audience,
                issuer=self.url,
                leeway=CLOCK_SKEW_SECONDS,
                options={"require": ["exp", "iat"]},
            )
            values.check(claims)
        except (jwt.PyJWKClientConnectionError, jwt.PyJWKSetError) as error:
            raise IssuerUnavailable(f"The identity provider's keys cannot be read: {error}") from None
        except (jwt.PyJWTError, ValueError, TypeError) as error:
            raise Unauthenticated(f"The token was refused: {error!a:.200}") from None
        return claims

    async def sign_in_url(self, attempt: Attempt) -> str:
        challenge = base64url_encode(hashlib.sha256(attempt.verifier.encode()).digest()).decode()
        asked = {
            "response_type": "code",
            "client_id": attempt.client_id,
            "redirect_uri": attempt.redirect_uri,
            "scope": attempt.scopes,
            "state": attempt.state,
            "nonce": attempt.nonce,
            "code_challenge": challenge,
            "code_challenge_method": "S256",
        }
        return str(httpx.URL((await self.metadata())["authorization_endpoint"]).copy_merge_params(asked))

    async def redeem(self, attempt: Attempt, code: str) -> JsonObject:
        """The claims of the ID token that the code stands for."""
        form = {
            "grant_type": "authorization_code",
            "code": code,
            "redirect_uri": attempt.redirect_uri,
            "code_verifier": attempt.verifier,
        }
        secret = attempt.client_secret
        auth = (quote_plus(attempt.client_id), quote_plus(secret)) if secret else None
        try:
            async with httpx.AsyncClient(timeout=ANSWER_SECONDS, auth=auth) as client:
                answer = await client.post(
                    (await self.metadata())["token_endpoint"],
                    data=form | ({} if secret else {"client_id": attempt.client_id}),
                )
            if answer.is_client_error:
                raise Unauthenticated(f"The identity provider refused the sign-in: {answer.text!a:.200}")
            token = answer.raise_for_status().json()["id_token"]
        except (httpx.HTTPError, ValueError, LookupError) as error:
            raise IssuerUnavailable(f"The identity provider cannot be used: {error!r}") from None
        if (claims := await self.claims(token, attempt.client_id)).get("nonce") != attempt.nonce:
            raise Unauthenticated("The identity provider answered another sign-in")
        return claims

    async def _discover(self) -> tuple[JsonObject, jwt.PyJWKClient]:
        if self._found is None:
            try:
                async with httpx.AsyncClient(timeout=ANSWER_SECONDS) as client:
                    answer = await client.get(f"{self.url.rstrip('/')}/.well-known/openid-configuration")
                found = answer.raise_for_status().json()
                if found["issuer"] != self.url:
                    raise ValueError(f"it calls itself {found['issuer']}")
                self._found = (
                    found,
                    jwt.PyJWKClient(
                        found["jwks_uri"], timeout=ANSWER_SECONDS, cooldown_duration=REFETCH_SECONDS
                    ),
                )
            except (httpx.HTTPError, ValueError, LookupError, TypeError, jwt.PyJWTError) as error:
                raise IssuerUnavailable(f"The identity provider cannot be used: {error!r}") from None
        return self._found
