"""Sends calls, repeats those that are safe to repeat, and turns refusals into exceptions."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any, Self, TypeVar

import httpx
import msgspec
import tenacity

from pausegate import errors
from pausegate.client.operations import Call, Operations
from pausegate.interpreter.values import decode, encode

T = TypeVar("T")

PREFIX = "/api/v1"
GATEWAY_STATUSES = (502, 503, 504)


def _kinds(kind: type[errors.PausegateError]) -> Iterator[type[errors.PausegateError]]:
    for child in kind.__subclasses__():
        yield from (child, *_kinds(child))


_BY_REASON = {kind.reason: kind for kind in _kinds(errors.PausegateError)}


class _Base(Operations):
    def __init__(self, url: str, token: str, timeout: float, attempts: int) -> None:
        self._attempts = attempts
        self._options: dict[str, Any] = {
            "base_url": url.rstrip("/") + PREFIX,
            "headers": {"authorization": f"Bearer {token}", "content-type": "application/json"},
            "timeout": timeout,
        }

    def _retrying(self, call: Call[Any]) -> dict[str, Any]:
        def may_repeat(error: BaseException) -> bool:
            was_never_sent = isinstance(error, httpx.ConnectError | httpx.ConnectTimeout)
            return was_never_sent or (
                call.is_safe_to_repeat and isinstance(error, httpx.TransportError | errors.StoreUnavailable)
            )

        return {
            "retry": tenacity.retry_if_exception(may_repeat),
            "stop": tenacity.stop_after_attempt(self._attempts),
            "wait": tenacity.wait_exponential(0.25, max=5) + tenacity.wait_random(0, 0.25),
            "reraise": True,
        }


class Client(_Base):
    def __init__(self, url: str, token: str, *, timeout: float = 60, attempts: int = 6) -> None:
        super().__init__(url, token, timeout, attempts)
        self._http = httpx.Client(**self._options)

    def carry_out(self, call: Call[T]) -> T:
        return tenacity.Retrying(**self._retrying(call))(
            lambda: _read(call, self._http.request(**_request(call)))
        )

    def close(self) -> None:
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncClient(_Base):
    def __init__(self, url: str, token: str, *, timeout: float = 60, attempts: int = 6) -> None:
        super().__init__(url, token, timeout, attempts)
        self._http = httpx.AsyncClient(**self._options)

    async def carry_out(self, call: Call[T]) -> T:
        async def once() -> T:
            return _read(call, await self._http.request(**_request(call)))

        return await tenacity.AsyncRetrying(**self._retrying(call))(once)

    async def aclose(self) -> None:
        await self._http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()


def _request(call: Call[Any]) -> dict[str, Any]:
    return {
        "method": call.method,
        "url": call.path,
        "params": dict(call.query),
        "content": None if call.body is None else encode(dict(call.body)),
        "headers": {"idempotency-key": call.idempotency_key} if call.idempotency_key else {},
    }


def _read(call: Call[T], response: httpx.Response) -> T:
    body = None
    with suppress(msgspec.DecodeError, UnicodeError):
        body = decode(response.content)
    if isinstance(body, dict) and response.is_success:
        return call.read(body, response.headers.get("location", "").rpartition("/")[2] or None)
    problem = body.get("error") if isinstance(body, dict) else None
    problem = problem if isinstance(problem, dict) else problem and body and body | {"message": problem}
    if problem and "reason" in problem:
        raise _BY_REASON.get(problem["reason"], errors.InternalError)(
            problem["message"], **problem.get("details", {})
        )
    kind = errors.StoreUnavailable if response.status_code in GATEWAY_STATUSES else errors.InternalError
    raise kind(f"{response.url.host} answered HTTP {response.status_code}, and not as Pausegate does")
