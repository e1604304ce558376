"""The receivers. `keyed` honours keys for its window, `lookup` can be asked, and `plain` does neither."""

import asyncio
import json
import time
from contextlib import closing, suppress
from dataclasses import dataclass
from urllib.parse import parse_qs, urlsplit

from tests.chaos.flows import CALL_SECONDS, WINDOW_SECONDS
from tests.rig.ports import free_port

HABITS = ("commit and drop", "commit and 500", "503", "commit and stall", "stall")


@dataclass
class Artefact:
    id: str
    key: str
    body: dict
    at: float


class Banks:
    def __init__(self):
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.artefacts, self.habits, self._keys, self._by_key = [], [], {}, {}

    async def start(self):
        self._server = await asyncio.start_server(self._answer, "127.0.0.1", self.port)

    def stop(self):
        self._server.close()

    def forget_keys(self):
        """All that it has not promised to remember."""
        self._keys = {key: made for key, made in self._keys.items() if time.time() - made.at < WINDOW_SECONDS}

    def find(self, key):
        return self._by_key.get(key)

    async def _answer(self, reader, writer):
        with closing(writer), suppress(OSError, EOFError):
            first, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().strip().split("\r\n")
            headers, url = (
                {name.lower(): value for name, value in (line.split(": ", 1) for line in lines)},
                urlsplit(first.split()[1]),
            )
            body = await reader.readexactly(int(headers.get("content-length", 0)))
            if first.startswith("GET"):
                status, made = 200, self.find(parse_qs(url.query)["key"][0])
            else:
                habit = self.habits.pop(0) if self.habits else "commit"
                made = (
                    self._commit(url.path, headers["idempotency-key"], json.loads(body))
                    if "commit" in habit
                    else None
                )
                await asyncio.sleep((CALL_SECONDS + 1) * ("stall" in habit))
                if not (status := {"commit": 200, "commit and 500": 500, "503": 503}.get(habit)):
                    return
            content = json.dumps({"id": made and made.id}).encode()
            writer.write(
                b"HTTP/1.1 %d -\r\nconnection: close\r\ncontent-length: %d\r\n\r\n%b"
                % (status, len(content), content)
            )

    def _commit(self, path, key, body):
        if path != "/keyed" or key not in self._keys:
            self.artefacts.append(Artefact(f"made-{len(self.artefacts)}", key, body, time.time()))
            self._keys[key] = self._by_key[key] = self.artefacts[-1]
        return self._keys[key]
