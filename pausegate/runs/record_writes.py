"""Writing records. Every write passes the approval locks, and commits with the runs that it starts."""

from collections.abc import Sequence
from dataclasses import dataclass

from pausegate.approvals.locks import require_unlocked
from pausegate.errors import PausegateError
from pausegate.flows import catalog
from pausegate.interpreter.beginning import Trigger
from pausegate.interpreter.flow import Flow
from pausegate.interpreter.messages import Subject
from pausegate.interpreter.values import JsonObject
from pausegate.records.contract import Actor, Change
from pausegate.runs.context import Context, Transaction
from pausegate.runs.run import Run, new_id
from pausegate.runs.start import start_run

MAX_CHAIN = 10


@dataclass(frozen=True)
class RecordWriter:
    """Writes for `user` or, with `run`, for that run."""

    context: Context
    tx: Transaction
    user: JsonObject | None
    run: Run | None = None

    @property
    def actor(self) -> Actor:
        return Actor(self.user["id"] if self.user else None, self.run is not None and self.run.is_system)

    async def create(self, object_name: str, fields: JsonObject) -> list[Change]:
        return await self._fire(
            [await self.context.records.create(self.tx.sql, self.actor, object_name, fields)]
        )

    async def update(self, object_name: str, where: JsonObject, fields: JsonObject) -> list[Change]:
        store = self.context.records
        return await self._fire(
            await store.update(self.tx.sql, self.actor, object_name, where, fields, self._guard)
        )

    async def delete(self, object_name: str, where: JsonObject) -> list[Change]:
        return await self._fire(
            await self.context.records.delete(self.tx.sql, self.actor, object_name, where, self._guard)
        )

    async def _guard(self, object_name: str, record_ids: Sequence[str]) -> None:
        if not self.actor.is_system:
            await require_unlocked(
                self.tx.sql, object_name, record_ids, self.run.root_id if self.run else None
            )

    async def _fire(self, changes: list[Change]) -> list[Change]:
        causes = self.run.causes if self.run else []
        for published in await catalog.watching(self.tx.sql, changes[0].object_name) if changes else ():
            flow, config = published.flow, published.flow.start.config
            for change in changes:
                cause = [flow.name, change.object_name, change.record["id"]]
                if change.operation in config.record_operations and cause not in causes:
                    trigger = await self._trigger(flow, change, len(causes))
                    how = {"type": str(config.trigger_type).replace("insert", "create")}
                    await start_run(self.tx, published, trigger, how, causes=[*causes, cause])
        return changes

    async def _trigger(self, flow: Flow, change: Change, chain_length: int) -> Trigger:
        """What goes wrong here fails the new run, and never the write."""
        store, sql, name = self.context.records, self.tx.sql, change.object_name
        record = await store.with_declared_fields(sql, name, change.record)
        previous = change.previous and await store.with_declared_fields(sql, name, change.previous)
        error = None
        if chain_length >= MAX_CHAIN:
            error = f"record changes have started {MAX_CHAIN} flows in a row; the chain stops here"
        elif flow.start.config.expand:
            reader = Actor(self.actor.user_id, flow.run_as == "system")
            try:
                record = await store.expanded(sql, reader, name, record, flow.start.config.expand)
            except PausegateError as refusal:
                error = f"expand: {refusal.message}"
        return Trigger(new_id("run"), record, self.user, Subject(record, name), previous, error=error)
