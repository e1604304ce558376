"""Each SQL step is one statement, and so one round trip and one commit."""

import asyncpg
import httpx
from temporalio import activity

from benchmarks.rivals.workflows import logic

CHANNEL = "rivals"
TABLES = """
CREATE TABLE tokens (hash text PRIMARY KEY, user_id text NOT NULL);
CREATE TABLE runs (id text PRIMARY KEY, started_by text NOT NULL, status text NOT NULL, result text);
CREATE TABLE requests (id text PRIMARY KEY, approver text NOT NULL, total int NOT NULL, status text NOT NULL);
CREATE TABLE audit (run_id text, action text, actor text, at timestamptz DEFAULT now(), PRIMARY KEY (run_id, action));
"""  # noqa: E501
_RING = f"SELECT pg_notify('{CHANNEL}', $1)"
_AUDIT = "INSERT INTO audit VALUES ($1, '{}', $2) ON CONFLICT DO NOTHING"


class Activities:
    def __init__(self, pool: asyncpg.Pool) -> None:
        self._pool, self._http = pool, httpx.AsyncClient(trust_env=False)

    async def _sql(self, statement: str, *arguments: object) -> None:
        await self._pool.execute(statement, activity.info().workflow_id, *arguments)

    @activity.defn
    async def node(self, number: int, total: int) -> int:
        return logic(number, total)

    @activity.defn
    async def open_pause(self, user: str) -> None:
        opened = "INSERT INTO runs VALUES ($1, $2, 'waiting') ON CONFLICT DO NOTHING"
        await self._sql(f"WITH opened AS ({opened}) {_RING}", user)

    @activity.defn
    async def close_pause(self) -> None:
        await self._sql("UPDATE runs SET status = 'running' WHERE id = $1")

    @activity.defn
    async def open_request(self, user: str, total: int) -> None:
        asked = "INSERT INTO requests VALUES ($1, 'clerk', $3, 'pending') ON CONFLICT DO NOTHING"
        await self._sql(f"WITH asked AS ({asked}), noted AS ({_AUDIT.format('submit')}) {_RING}", user, total)

    @activity.defn
    async def record_decision(self, user: str) -> None:
        decided = "UPDATE requests SET status = 'approved' WHERE id = $1"
        await self._sql(f"WITH decided AS ({decided}) {_AUDIT.format('approve')}", user)

    @activity.defn
    async def write(self, url: str, total: int) -> str:
        key = {"idempotency-key": f"{activity.info().workflow_id}-pay"}
        return (await self._http.post(url, json={"amount": total}, headers=key)).raise_for_status().text

    @activity.defn
    async def finish(self, result: str) -> None:
        done = "UPDATE runs SET status = 'completed', result = $2 WHERE id = $1"
        await self._sql(f"WITH done AS ({done}) {_RING}", result)

    @activity.defn
    async def ring(self) -> None:
        await self._sql(_RING)
