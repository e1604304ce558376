"""Has the record changed under an approval? Then the run starts over on the new values, repeating nothing.

A run knows its record as the trigger gave it, with the edits that it has taken in since. No round opens
until that agrees with the store, so every approval in force was given on what the run knows.
"""

from collections.abc import Collection
from dataclasses import dataclass

from msgspec.structs import replace

from pausegate.approvals.case import Case
from pausegate.approvals.closing import supersede
from pausegate.approvals.own_writes import DELETION, forget_writes, writes_of
from pausegate.approvals.requests import Request
from pausegate.errors import PausegateError
from pausegate.interpreter.beginning import Trigger
from pausegate.interpreter.dependence import is_read
from pausegate.interpreter.messages import Subject
from pausegate.interpreter.values import Json, JsonObject, is_same
from pausegate.records.contract import STAMPS, Actor
from pausegate.records.sources import held_copy
from pausegate.runs.context import Transaction
from pausegate.runs.rerunning import current_trigger, run_anew
from pausegate.runs.run import Run, flow_of


@dataclass(frozen=True)
class Drift:
    """How a run's record differs from what the run knows. It holds the record's lock."""

    tx: Transaction
    # The topmost run that is about this record. The others have it from there.
    owner: Run
    trigger: Trigger
    object_name: str
    record_id: str
    # None if it has been deleted.
    live: JsonObject | None
    edits: JsonObject
    is_deleted_by_run: bool

    def concerns(self, request: Request) -> bool:
        return any(request.watched is None or is_read(field, request.watched) for field in self.edits)

    async def take_in(self, by: str | None = None, *, is_awaited: bool = False) -> tuple[Run, str] | None:
        """Supersede the record's pending requests, and run the flow anew."""
        tx, subject = self.tx, self.trigger.subject
        assert subject is not None and self.live is not None
        live = self.live
        stale = await Case.pending(
            tx, root_id=self.owner.root_id, object_name=self.object_name, record_id=self.record_id
        )
        for case in stale:
            await supersede(case, by)
        await forget_writes(tx.sql, self.owner.root_id, self.object_name, self.record_id, list(self.edits))
        edits, params = await self._expanded(), self.trigger.params
        # An input that took a field's value follows the field.
        followers = {
            name: edits[name]
            for name in (await flow_of(tx.sql, self.owner)).input_names
            if name in edits and is_same(params.get(name), subject.record.get(name))
        }
        edited = Subject(
            subject.record | edits,
            subject.object_name,
            {name: live.get(name) for name in subject.edits | self.edits},
            subject.revision + 1,
        )
        trigger = replace(self.trigger, subject=edited, params=params | followers, rebound={})
        event_id = await run_anew(
            tx, self.owner, trigger, [case.request.pause_id for case in stale], is_awaited=is_awaited
        )
        return (self.owner, event_id) if event_id else None

    async def _expanded(self) -> JsonObject:
        lookups = [name for name in await _lookups(self.tx, self.owner) if name in self.edits]
        reader = Actor(self.owner.started_by, self.owner.is_system)
        try:
            return await self.tx.context.records.expanded(
                self.tx.sql, reader, self.object_name, self.edits, lookups
            )
        except PausegateError:
            return self.edits


async def find_drift(tx: Transaction, run: Run, also_sent: Collection[str] = ()) -> Drift | None:
    """None if the run is about no stored record. `also_sent` are names that a child's writes read."""
    about = run.stored_record
    if about is None:
        return None
    owner, sent = run, {*also_sent, *(await flow_of(tx.sql, run)).names_sent}
    while owner.parent_id and (parent := await tx.runs.get(owner.parent_id)).stored_record == about:
        owner = parent
        sent |= (await flow_of(tx.sql, owner)).names_sent

    hold = held_copy if run.outside_record else tx.context.records.hold
    trigger, live = await current_trigger(tx, owner), await hold(tx.sql, *about)
    own, lookups = await writes_of(tx.sql, run.root_id, *about), await _lookups(tx, owner)
    assert trigger.subject is not None
    expected = {
        name: _id_of(value) if name in lookups else value for name, value in trigger.subject.record.items()
    }
    # Another flow's write is let pass only where nothing that the run sends reads it.
    expected |= {
        name: write.value for name, write in own.items() if write.is_direct or not is_read(name, sent)
    }
    names = [] if live is None else [name for name in expected | live if name not in (*STAMPS, DELETION)]
    edits = {
        name: live.get(name) for name in names if live and not is_same(expected.get(name), live.get(name))
    }
    return Drift(tx, owner, trigger, *about, live, edits, DELETION in own and own[DELETION].is_direct)


async def _lookups(tx: Transaction, run: Run) -> list[str]:
    return (await flow_of(tx.sql, run)).start.config.expand or []


def _id_of(value: Json) -> Json:
    return value.get("id") if isinstance(value, dict) else value
