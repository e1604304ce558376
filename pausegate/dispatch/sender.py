"""Makes one attempt at a request, and says what is known of its effect."""

import asyncio
import ssl
from collections.abc import Mapping, Sequence
from contextlib import aclosing, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from enum import StrEnum
from functools import cached_property
from typing import Any
from urllib.parse import quote

import httpx

from pausegate.dispatch.network import GuardedTransport, Network
from pausegate.interpreter import values
from pausegate.interpreter.hiding import HIDDEN
from pausegate.interpreter.messages import HttpRequest
from pausegate.interpreter.values import Json, JsonObject

MAX_RESPONSE_BYTES = 4 * 1024 * 1024
MAX_REDIRECTS = 5
MAX_PROBLEM_LENGTH = 2000
LONGEST_RETRY_AFTER = timedelta(hours=24)


class Verdict(StrEnum):
    APPLIED = "applied"
    NOT_APPLIED = "not_applied"
    NOT_STARTED = "not_started"  # a team's activity that no worker took
    UNKNOWN = "unknown"


@dataclass
class Attempt:
    verdict: Verdict = Verdict.NOT_APPLIED
    problem: str | None = None
    output: JsonObject | None = None
    retry_at: datetime | None = None

    @property
    def status(self) -> int | None:
        return (self.output or {}).get("status")

    @property
    def response(self) -> Json:
        return (self.output or {}).get("response")

    @property
    def may_pass(self) -> bool:
        """Whether the same request could fare better later."""
        return self.status is None or self.status in (408, 429) or self.status >= 500


@dataclass(frozen=True, repr=False)
class Access:
    """What a connection adds to a request. It exists only in a worker's memory."""

    # The URL whose host the operator has named, and which may therefore be private.
    named_url: str | None = None
    headers: Mapping[str, str] = field(default_factory=dict)
    secrets: Sequence[str] = ()
    # Which issue of OAuth tokens it holds.
    issue: str | None = None


class Sender:
    def __init__(self, allowed: Sequence[Network]) -> None:
        self._allowed = allowed

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        return httpx.create_ssl_context()

    async def send(
        self,
        request: HttpRequest,
        access: Access,
        deadline: datetime | None = None,
        *,
        follows_redirects: bool = True,
    ) -> Attempt:
        """Never raises: an exception cannot say whether the receiver acted."""
        attempt = Attempt()
        deadline = deadline or datetime.now(UTC) + timedelta(milliseconds=request.timeout_ms)
        try:
            async with asyncio.timeout((deadline - datetime.now(UTC)).total_seconds()):
                await self._exchange(
                    request, access, deadline, attempt, follows_redirects and not request.is_write
                )
        except TimeoutError:
            attempt.problem = f"no complete answer within {request.timeout_ms} ms"
        except Exception as error:
            attempt.problem = as_problem(scrubbed(str(error) or type(error).__name__, access.secrets))
        # A receiver may repeat what it was sent, and the answer goes into the run's state.
        attempt.output = scrubbed(attempt.output, access.secrets)
        if not request.is_write and attempt.problem:
            attempt.verdict = Verdict.NOT_APPLIED
        elif attempt.verdict is Verdict.APPLIED and attempt.problem and attempt.output:
            attempt.output["responseError"] = attempt.problem
        return attempt

    async def _exchange(
        self,
        request: HttpRequest,
        access: Access,
        deadline: datetime,
        attempt: Attempt,
        follows_redirects: bool,
    ) -> None:
        async def before_bytes_leave(event: str, _: Any) -> None:
            if event.endswith(("send_request_headers.started", "send_request_body.started")):
                if datetime.now(UTC) >= deadline:
                    raise TimeoutError  # this process was frozen, and others have counted the attempt out
                attempt.verdict = Verdict.UNKNOWN

        # A client for each attempt: no cookie passes between runs, and no write goes down a kept
        # connection that the receiver has just closed, which would make its outcome unknown.
        async with httpx.AsyncClient(
            transport=GuardedTransport(self._allowed, self._tls, access.named_url),
            headers={"user-agent": "pausegate", "accept-encoding": "identity"},
            timeout=None,
            trust_env=False,
        ) as client:
            headers = {**request.headers, **access.headers}
            outgoing = client.build_request(
                request.method,
                request.url,
                headers=headers,
                content=request.body,
                extensions={"trace": before_bytes_leave},
            )
            for _ in range(MAX_REDIRECTS + 1):
                async with aclosing(await client.send(outgoing, stream=True)) as response:
                    if not follows_redirects or not (following := _redirect(response, headers)):
                        return await _read(response, attempt)
                outgoing = following
            raise httpx.TooManyRedirects(f"more than {MAX_REDIRECTS} redirects")


def _redirect(response: httpx.Response, headers: Mapping[str, str]) -> httpx.Request | None:
    """Headers stay with the origin that they were written for."""
    following, asked = response.next_request, response.request.url
    if following and (following.url.scheme, following.url.netloc) != (asked.scheme, asked.netloc):
        for name in headers:
            following.headers.pop(name, None)
    return following


async def _read(response: httpx.Response, attempt: Attempt) -> None:
    attempt.output = {"status": response.status_code, "response": None}
    if response.is_success:
        attempt.verdict = Verdict.APPLIED
    else:
        attempt.verdict = Verdict.NOT_APPLIED if response.is_client_error else Verdict.UNKNOWN
        attempt.problem = f"HTTP {response.status_code}"
        attempt.retry_at = _retry_at(response.headers.get("retry-after", ""))
    body = bytearray()
    async for chunk in response.aiter_bytes():
        body += chunk
        if len(body) > MAX_RESPONSE_BYTES:
            attempt.problem = attempt.problem or f"the answer is larger than {MAX_RESPONSE_BYTES} bytes"
            return
    attempt.output["response"] = as_value(body.decode(response.encoding or "utf-8", "replace"))


def _retry_at(header: str) -> datetime | None:
    now = datetime.now(UTC)
    with suppress(ValueError, TypeError, OverflowError):
        wait = timedelta(seconds=int(header)) if header.isdecimal() else parsedate_to_datetime(header) - now
        return now + min(wait, LONGEST_RETRY_AFTER)
    return None


def as_value(text: str) -> Json:
    text = text.encode(errors="replace").decode()  # some charsets can yield half a surrogate pair
    with suppress(values.BadValueError):
        return values.parse(text.removeprefix("\ufeff"))
    return text.replace("\0", "\ufffd") or None


def as_problem(problem: str) -> str:
    return problem[:MAX_PROBLEM_LENGTH].replace("\0", "").encode(errors="replace").decode()


def scrubbed(value: Json, secrets: Sequence[str]) -> Json:
    if not secrets:
        return value
    if isinstance(value, dict):
        return {scrubbed(key, secrets): scrubbed(item, secrets) for key, item in value.items()}
    if isinstance(value, list):
        return [scrubbed(item, secrets) for item in value]
    for secret in secrets if isinstance(value, str) else ():
        value = value.replace(secret, HIDDEN).replace(quote(secret, safe=""), HIDDEN)
    return value
