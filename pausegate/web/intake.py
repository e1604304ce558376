"""Limits on what comes in, and the one way in which a user's file goes out."""

import math
import time
from urllib.parse import quote

from fastapi import Request, Response
from limits import RateLimitItemPerMinute
from limits.aio.strategies import FixedWindowRateLimiter
from starlette.requests import ClientDisconnect

from pausegate.errors import PayloadTooLarge, TooManyRequests, ValidationFailed
from pausegate.interpreter import values

MAX_BODY_BYTES = 1024 * 1024


async def count_request(request: Request, *caller: str) -> None:
    """Each process counts for itself."""
    limiter: FixedWindowRateLimiter = request.app.state.limiter
    limit = RateLimitItemPerMinute(request.app.state.context.settings.requests_per_minute)
    if not await limiter.hit(limit, *caller):
        seconds = (await limiter.get_window_stats(limit, *caller)).reset_time - time.time()
        raise TooManyRequests(
            f"A caller may make {limit.amount} requests a minute", retryAfter=max(math.ceil(seconds), 1)
        )


async def bounded_body(request: Request, limit: int = MAX_BODY_BYTES) -> bytes:
    body = bytearray()
    try:
        async for chunk in request.stream():
            body += chunk
            if len(body) > limit:
                raise PayloadTooLarge(f"A request body may have at most {limit} bytes")
    except ClientDisconnect:
        raise ValidationFailed("The connection closed before the body ended") from None
    return bytes(body)


def download(name: str, content: bytes) -> Response:
    """Never shown in place, so that a browser does not run a file as this site."""
    headers = {
        "Content-Disposition": f"attachment; filename*=UTF-8''{quote(name, safe='')}",
        "X-Content-Type-Options": "nosniff",
        "Cache-Control": "no-store",
    }
    return Response(content, headers=headers, media_type="application/octet-stream")


def check_address(request: Request) -> None:
    """Raises `BadValueError`, which names the parameter."""
    for name, value in (*request.path_params.items(), *request.query_params.multi_items()):
        values.check({name: value})
