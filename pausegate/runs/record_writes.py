"""Writing records. Every write passes the approval locks, and commits with the runs that it starts."""

from collections.abc import Sequence
from dataclasses import dataclass

from pausegate.approvals.locks import require_unlocked
from pausegate.approvals.own_writes import DELETION, note_writes
from pausegate.errors import PausegateError
from pausegate.flows import catalog
from pausegate.interpreter.beginning import Trigger
from pausegate.interpreter.flow import Flow
from pausegate.interpreter.messages import Subject
from pausegate.interpreter.values import JsonObject
from pausegate.records.contract import Actor, Change
from pausegate.runs.context import Transaction
from pausegate.runs.run import Run, new_id
from pausegate.runs.start import start_run

MAX_CHAIN = 10


@dataclass(frozen=True)
class RecordWriter:
    """Writes for `user` or, with `run`, for that run."""

    tx: Transaction
    user: JsonObject | None
    run: Run | None = None
    as_system: bool = False
    submitted_by: str | None = None

    @property
    def actor(self) -> Actor:
        return Actor(
            self.user["id"] if self.user else None,
            self.as_system or (self.run is not None and self.run.is_system),
        )

    async def create(self, object_name: str, fields: JsonObject) -> list[Change]:
        return await self.fire(
            [await self.tx.context.records.create(self.tx.sql, self.actor, object_name, fields)]
        )

    async def update(self, object_name: str, where: JsonObject, fields: JsonObject) -> list[Change]:
        changes = await self.tx.context.records.update(
            self.tx.sql, self.actor, object_name, where, fields, self._guard
        )
        if self.run:
            await note_writes(self.tx.sql, self.run, changes, fields)
        return await self.fire(changes)

    async def delete(self, object_name: str, where: JsonObject) -> list[Change]:
        """Callers go through `approvals.deleting`, which closes the records' requests."""
        changes = await self.tx.context.records.delete(
            self.tx.sql, self.actor, object_name, where, self._guard
        )
        if self.run:
            await note_writes(self.tx.sql, self.run, changes, {DELETION: True})
        return await self.fire(changes)

    async def _guard(self, object_name: str, record_ids: Sequence[str]) -> None:
        if not self.actor.is_system:
            await require_unlocked(
                self.tx.sql, object_name, record_ids, self.run.root_id if self.run else None
            )

    async def fire(self, changes: list[Change]) -> list[Change]:
        run = self.run
        causes, family = (run.causes, run.root_id if run.may_need_approval else "") if run else ([], "")
        for published in await catalog.watching(self.tx.sql, changes[0].object_name) if changes else ():
            flow, config = published.flow, published.flow.start.config
            for change in changes:
                cause = [flow.name, change.object_name, change.record["id"]]
                if change.operation in config.record_operations and all(each[:3] != cause for each in causes):
                    trigger = await self._trigger(flow, change, len(causes))
                    how = {
                        "type": str(config.trigger_type).replace("insert", "create"),
                        "submittedBy": run.submitted_by if run else self.submitted_by,
                    }
                    await start_run(self.tx, published, trigger, how, causes=[*causes, [*cause, family]])
        return changes

    async def _trigger(self, flow: Flow, change: Change, chain_length: int) -> Trigger:
        """What goes wrong here fails the new run, and never the write."""
        store, sql, name = self.tx.context.records, self.tx.sql, change.object_name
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
