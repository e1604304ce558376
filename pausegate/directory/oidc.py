"""Checks an OpenID Connect issuer's tokens."""

import asyncio
from dataclasses import dataclass

import httpx
import jwt

from pausegate.errors import IssuerUnavailable, Unauthenticated
from pausegate.interpreter import values
from pausegate.interpreter.values import JsonObject

ALGORITHMS = ["RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "EdDSA"]
CLOCK_SKEW_SECONDS = 30
ANSWER_SECONDS = 5
# A token with an unknown key makes the keys be fetched again, but anyone can send one.
REFETCH_SECONDS = 2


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
