"""Makes one attempt at a request, and says what is known of its effect."""

import asyncio
from collections.abc import Sequence
from contextlib import aclosing, suppress
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

import httpx

from pausegate.dispatch.network import GuardedTransport, Network
from pausegate.interpreter import values
from pausegate.interpreter.messages import HttpRequest
from pausegate.interpreter.values import Json, JsonObject

MAX_RESPONSE_BYTES = 4 * 1024 * 1024
MAX_REDIRECTS = 5


class Verdict(Enum):
    APPLIED = auto()
    NOT_APPLIED = auto()
    UNKNOWN = auto()


@dataclass
class Attempt:
    verdict: Verdict = Verdict.NOT_APPLIED
    problem: str | None = None
    output: JsonObject | None = None


class Sender:
    def __init__(self, allowed: Sequence[Network]) -> None:
        self._allowed = allowed
        self._tls = httpx.create_ssl_context()

    async def send(self, request: HttpRequest) -> Attempt:
        """Never raises: an exception cannot say whether the receiver acted."""
        attempt = Attempt()
        try:
            async with asyncio.timeout(request.timeout_ms / 1000):
                await self._exchange(request, attempt)
        except TimeoutError:
            attempt.problem = f"no complete answer within {request.timeout_ms} ms"
        except Exception as error:
            attempt.problem = str(error) or type(error).__name__
        if not request.is_write and attempt.problem:
            attempt.verdict = Verdict.NOT_APPLIED
        elif attempt.verdict is Verdict.APPLIED and attempt.problem and attempt.output:
            attempt.output["responseError"] = attempt.problem
        return attempt

    async def _exchange(self, request: HttpRequest, attempt: Attempt) -> None:
        async def note_first_byte(event: str, _: Any) -> None:
            if event.endswith("send_request_headers.started"):
                attempt.verdict = Verdict.UNKNOWN

        # A client for each attempt: no cookie passes between runs, and no write goes down a kept
        # connection that the receiver has just closed, which would make its outcome unknown.
        async with httpx.AsyncClient(
            transport=GuardedTransport(self._allowed, self._tls),
            headers={"user-agent": "pausegate", "accept-encoding": "identity"},
            timeout=None,
            trust_env=False,
        ) as client:
            outgoing = client.build_request(
                request.method,
                request.url,
                headers=request.headers,
                content=request.body,
                extensions={"trace": note_first_byte},
            )
            for _ in range(MAX_REDIRECTS + 1):
                async with aclosing(await client.send(outgoing, stream=True)) as response:
                    if not (following := _redirect(response, request)):
                        return await _read(response, attempt)
                outgoing = following
            raise httpx.TooManyRedirects(f"more than {MAX_REDIRECTS} redirects")


def _redirect(response: httpx.Response, request: HttpRequest) -> httpx.Request | None:
    """Only a read follows a redirect, and the flow's headers stay with the origin they were written for."""
    following = None if request.is_write else response.next_request
    if following and following.url.netloc != response.request.url.netloc:
        for name in request.headers:
            following.headers.pop(name, None)
    return following


async def _read(response: httpx.Response, attempt: Attempt) -> None:
    attempt.output = {"status": response.status_code, "response": None}
    if response.is_success:
        attempt.verdict = Verdict.APPLIED
    else:
        attempt.verdict = Verdict.NOT_APPLIED if response.is_client_error else Verdict.UNKNOWN
        attempt.problem = f"HTTP {response.status_code}"
    body = bytearray()
    async for chunk in response.aiter_bytes():
        body += chunk
        if len(body) > MAX_RESPONSE_BYTES:
            attempt.problem = attempt.problem or f"the answer is larger than {MAX_RESPONSE_BYTES} bytes"
            return
    attempt.output["response"] = _as_value(body.decode(response.encoding or "utf-8", "replace"))


def _as_value(text: str) -> Json:
    text = text.encode(errors="replace").decode()  # some charsets can yield half a surrogate pair
    with suppress(values.BadValueError):
        return values.parse(text.removeprefix("\ufeff"))
    return text.replace("\0", "\ufffd") or None
