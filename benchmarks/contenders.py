"""The standard run, as a client of each contender makes it."""

import asyncio
import itertools
import socket
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import ExitStack, asynccontextmanager
from dataclasses import dataclass, field
from typing import Any

import aiohttp
import asyncpg
from aiohttp import web

from benchmarks.rivals.activities import TABLES
from benchmarks.rivals.front import token_hash
from benchmarks.rivals.workflows import logic
from tests.rig.flows import approval, assign, edge, flow, node, post, wait
from tests.rig.ports import free_port
from tests.rig.processes import Process, python_module, start_all
from tests.rig.stack import ROOT, Stack

AT_ONCE = 24
TOTAL = 100


def standard_flow(nodes: int, url: str) -> dict[str, Any]:
    steps = [
        node(f"check{number}", "decision")
        if number % 2
        else assign(f"add{number}", total=f"{{total + {number}}}")
        for number in range(nodes)
    ]
    line = [
        node("start", "start"),
        *steps[: nodes // 2],
        wait(),
        *steps[nodes // 2 :],
        approval(),
        post("pay", url, body={"amount": "{total}"}),
    ]
    edges = [
        edge(first["id"], second["id"], **({"condition": "total > 0"} if first["type"] == "decision" else {}))
        for first, second in itertools.pairwise(line)
    ]
    return flow(*line, edges=edges, inputs=["total"], name=f"standard_{nodes}")


async def for_each(items: Iterable[Any], action: Callable[[Any], Awaitable[Any]]) -> None:
    left = iter(items)

    async def client() -> None:
        for item in left:
            await action(item)

    await asyncio.gather(*(client() for _ in range(AT_ONCE)))


@dataclass
class Arena:
    stack: Stack
    session: aiohttp.ClientSession
    url: str = ""
    rivals: list[Process] = field(default_factory=list)
    rivals_url: str = ""
    rivals_database: str = ""
    paid: list[int] = field(default_factory=list)
    # From each resume or decision to the next rest.
    waits: list[float] = field(default_factory=list)

    async def call(self, user: str, url: str, body: Any = None, *, is_timed: bool = True) -> Any:
        began, token = time.perf_counter(), {"authorization": f"Bearer {self.stack.tokens[user]}"}
        async with self.session.post(url, json=body, headers=token) as reply:
            answer = await reply.json()
        assert reply.status == 200, answer
        self.waits += [time.perf_counter() - began] * is_timed
        return answer.get("data", answer)

    def path(self, path: str) -> str:
        return f"{self.stack.api.url}/api/v1{path}"

    async def pausegate(self, nodes: int) -> str:
        name = self.path(f"/automation/standard_{nodes}")
        run = await self.call("starter", f"{name}/trigger", {"total": TOTAL}, is_timed=False)
        [pause] = (await self.call("starter", f"{name}/runs/{run['runId']}/resume"))["waitingFor"]
        await self.call("clerk", self.path(f"/approvals/requests/{pause['requestId']}/approve"))
        return run["runId"]

    async def rival(self, kind: str, nodes: int) -> str:
        order = {"total": TOTAL, "nodes": nodes, "url": self.url}
        run = await self.call("starter", f"{self.rivals_url}/start/{kind}", order, is_timed=False)
        verbs = ("first", "second") if kind == "floor" else ("resume", "approve")
        for user, verb in zip(("starter", "clerk"), verbs, strict=True):
            await self.call(user, f"{self.rivals_url}/runs/{run['runId']}/{verb}")
        return run["runId"]

    def require_paid(self, runs: int, nodes: int) -> None:
        amount = TOTAL
        for number in range(nodes):
            amount = logic(number, amount)
        assert self.paid == [amount] * runs, "each run pays the right amount, once"
        self.paid.clear()


@asynccontextmanager
async def arena_of(stack: Stack) -> AsyncIterator[Arena]:
    async def pay(request: web.Request) -> web.Response:
        arena.paid.append((await request.json())["amount"])
        return web.json_response({"id": len(arena.paid)})

    (bank := web.Application()).router.add_post("/", pay)
    await (runner := web.AppRunner(bank, access_log=None)).setup()
    await web.TCPSite(runner, "127.0.0.1", port := free_port()).start()
    # Shorter than uvicorn keeps an idle connection, or a request could go down one that is closing.
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(keepalive_timeout=2)) as session:
        arena = Arena(stack, session, f"http://127.0.0.1:{port}/")
        with ExitStack() as cleanup:
            await _start_rivals(arena, cleanup)
            yield arena
    await runner.cleanup()


async def _start_rivals(arena: Arena, cleanup: ExitStack) -> None:
    stack, port = arena.stack, free_port()
    arena.rivals_url, arena.rivals_database = f"http://127.0.0.1:{port}", stack.postgres.new_database()
    sql = await asyncpg.connect(arena.rivals_database)
    await sql.execute(TABLES)
    tokens = [(token_hash(token), user) for user, token in stack.tokens.items()]
    await sql.executemany("INSERT INTO tokens VALUES ($1, $2)", tokens)
    await sql.close()

    def is_listening() -> bool:
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    for more in ([port], []):
        command = python_module("benchmarks.rivals", arena.rivals_database, stack.temporal.address, *more)
        arena.rivals.append(Process(command, stack.folder / "rivals.log", is_listening, cwd=ROOT))
    start_all(*arena.rivals)
    for process in arena.rivals:
        cleanup.callback(process.kill)
