"""Calls either API process, and keeps every answer."""

import asyncio
import itertools
import time
from dataclasses import dataclass

import aiohttp

from pausegate.interpreter.values import decode, encode


@dataclass
class Answer:
    method: str
    path: str
    sent: object
    asked_at: float
    # 0 if none came.
    status: int = 0
    body: object = None
    location: str = ""

    @property
    def is_accepted(self):
        """A run that failed afterwards had taken the call too."""
        return 200 <= self.status < 300 or self.reason in ("FLOW_FAILED", "RESUME_FAILED")

    @property
    def reason(self):
        body = self.body if isinstance(self.body, dict) else {}
        return (body["error"] if isinstance(body.get("error"), dict) else body).get("reason")

    @property
    def data(self):
        return self.body.get("data", self.body)


class Calls:
    def __init__(self, urls, tokens):
        self._tokens = tokens
        self.use(urls)
        self._session = aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0))
        self.crashes = []

    def use(self, urls):
        self._urls = itertools.cycle(urls)

    async def once(self, user, method, path, body=None, *, key=None, patience=20, **query):
        answer = Answer(method, path, body, time.time())
        headers = {"authorization": f"Bearer {self._tokens[user]}"} | (
            {"idempotency-key": key} if key else {}
        )
        try:
            async with (
                asyncio.timeout(patience),
                self._session.request(
                    method,
                    f"{next(self._urls)}/api/v1{path}",
                    data=body and encode(body),
                    headers=headers,
                    params=query,
                ) as reply,
            ):
                content = await reply.read()
        except (aiohttp.ClientError, TimeoutError):
            return answer
        answer.status, answer.location = reply.status, reply.headers.get("location", "")
        answer.body = decode(content) if reply.content_type == "application/json" else content
        if answer.status == 500 and not answer.is_accepted:
            self.crashes.append(answer)
        return answer

    async def insist(self, *call, **options):
        while (answer := await self.once(*call, **options)).status in (0, 503) or answer in self.crashes:
            await asyncio.sleep(0.3)
        return answer

    async def close(self):
        await self._session.close()
