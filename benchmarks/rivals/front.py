"""Checks the token and the pause, signals, and answers at the next rest, which it hears of by LISTEN."""

import asyncio
import hashlib
import uuid
from collections.abc import Awaitable
from typing import Annotated

import asyncpg
from fastapi import Depends, FastAPI, Header, HTTPException
from pydantic import BaseModel
from temporalio.client import Client

from benchmarks.rivals.activities import CHANNEL

QUEUE = "rivals"
_MAY = {
    "resume": "SELECT true FROM runs WHERE id = $1 AND started_by = $2 AND status = 'waiting'",
    "approve": "SELECT true FROM requests WHERE id = $1 AND approver = $2 AND status = 'pending'",
}


class Order(BaseModel):
    total: int
    nodes: int
    url: str


class Rests:
    def __init__(self) -> None:
        self._waiting: dict[str, asyncio.Event] = {}

    async def listen(self, connection: asyncpg.Connection) -> None:
        await connection.add_listener(
            CHANNEL, lambda *notice: self._waiting.pop(notice[-1], asyncio.Event()).set()
        )

    async def after(self, run_id: str, sending: Awaitable[object]) -> None:
        rest = self._waiting[run_id] = asyncio.Event()
        await sending
        await rest.wait()


def token_hash(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()


def create_app(client: Client, pool: asyncpg.Pool, rests: Rests) -> FastAPI:
    app = FastAPI()

    async def identify(authorization: Annotated[str, Header()]) -> str:
        hashed = token_hash(authorization.removeprefix("Bearer "))
        if not (user := await pool.fetchval("SELECT user_id FROM tokens WHERE hash = $1", hashed)):
            raise HTTPException(401)
        return user

    @app.post("/start/{kind}")
    async def start(kind: str, order: Order, user: Annotated[str, Depends(identify)]) -> dict[str, str]:
        run_id, arguments = str(uuid.uuid4()), [order.total, order.nodes, user, order.url]
        await rests.after(run_id, client.start_workflow(kind, args=arguments, id=run_id, task_queue=QUEUE))
        return {"runId": run_id}

    @app.post("/runs/{run_id}/{verb}")
    async def tell(run_id: str, verb: str, user: Annotated[str, Depends(identify)]) -> dict[str, str]:
        if verb in _MAY and not await pool.fetchval(_MAY[verb], run_id, user):
            raise HTTPException(409)
        await rests.after(run_id, client.get_workflow_handle(run_id).signal("tell", args=[verb, user]))
        return {"runId": run_id}

    return app
