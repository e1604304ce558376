from datetime import timedelta
from functools import partial
from typing import Any

from temporalio import workflow

LIMIT = timedelta(seconds=30)


def logic(number: int, total: int) -> int:
    """Assignments and decisions take turns."""
    if number % 2 == 0:
        return total + number
    if total <= 0:
        raise ValueError("nothing to pay")
    return total


async def call(name: str, *arguments: Any) -> Any:
    return await workflow.execute_activity(name, args=arguments, start_to_close_timeout=LIMIT)


async def ring() -> None:
    await workflow.execute_local_activity("ring", start_to_close_timeout=LIMIT)


@workflow.defn(name="hand-written")
class HandWritten:
    def __init__(self) -> None:
        self.heard: dict[str, str] = {}

    @workflow.signal
    def tell(self, what: str, by: str) -> None:
        self.heard.setdefault(what, by)

    async def step(self, number: int, total: int) -> int:
        return logic(number, total)

    @workflow.run
    async def run(self, total: int, nodes: int, user: str, url: str) -> None:
        for number in range(nodes // 2):
            total = await self.step(number, total)
        await call("open_pause", user)
        await workflow.wait_condition(lambda: "resume" in self.heard)
        await call("close_pause")
        for number in range(nodes // 2, nodes):
            total = await self.step(number, total)
        await call("open_request", user, total)
        await workflow.wait_condition(lambda: "approve" in self.heard)
        await call("record_decision", self.heard["approve"])
        await call("finish", await call("write", url, total))


@workflow.defn(name="activity-per-node")
class ActivityPerNode(HandWritten):
    async def step(self, number: int, total: int) -> int:
        return await call("node", number, total)

    @workflow.run
    async def run(self, total: int, nodes: int, user: str, url: str) -> None:
        await super().run(total, nodes, user, url)


@workflow.defn(name="floor")
class Floor(HandWritten):
    """The least that two signal waits and a regular activity can cost. It stores nothing."""

    @workflow.run
    async def run(self, total: int, nodes: int, user: str, url: str) -> None:
        for signal in ("first", "second"):
            await ring()
            await workflow.wait_condition(partial(self.heard.__contains__, signal))
        for number in range(nodes):
            total = logic(number, total)
        await call("write", url, total)
        await ring()


@workflow.defn(name="bare")
class Bare:
    """The least that answering a signal can cost."""

    @workflow.signal
    async def tell(self, what: str, by: str) -> None:
        await ring()

    @workflow.run
    async def run(self) -> None:
        await workflow.wait_condition(lambda: False)
