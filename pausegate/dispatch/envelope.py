"""Takes a dispatch as far as it can go now: claim the ledger row, make one call, record it, and again.

Temporal cannot promise that two of these never overlap, so each attempt claims the row first, and one
that never reported back counts as unknown. No network call happens inside a transaction.
"""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from datetime import timedelta
from functools import partial
from typing import TypeVar

from pausegate.dispatch.callees import attend
from pausegate.dispatch.claiming import Notes, hold_for_credentials, next_step
from pausegate.dispatch.credentials import CredentialsProblem, renew
from pausegate.dispatch.ledger import UNDER_WAY, DispatchStatus, find_dispatch
from pausegate.dispatch.outcomes import Entry, Later
from pausegate.dispatch.outside_records import read_outside, reread
from pausegate.dispatch.plans import Plan
from pausegate.dispatch.recording import GoOn, Recorded, record_attempt, record_callee, record_lookup
from pausegate.dispatch.scripts import run_script
from pausegate.dispatch.sender import Attempt, Verdict, as_problem
from pausegate.dispatch.steps import Attend, Look, Renew, Reread, Send, Work
from pausegate.errors import SourceUnavailable
from pausegate.interpreter.messages import Event, RecordRead, ScriptCall
from pausegate.runs.context import Context, now
from pausegate.runs.tracing import span_of
from pausegate.store.chores import through_outages

T = TypeVar("T")

REREAD_AFTER = timedelta(seconds=10)


@dataclass
class Envelope:
    context: Context
    run_id: str
    dispatch_id: str
    notes: Notes = field(default_factory=Notes)
    # As it was last read.
    entry: Entry | None = None

    async def deliver(self) -> Event | Later | None:
        """The event that settles it, or when to come back. None if it is parked, held or settled already."""
        while True:
            step = await self._with_entry(partial(next_step, notes=self.notes), *UNDER_WAY)
            self.notes.has_reread = isinstance(step, Reread) or (
                isinstance(step, Renew) and self.notes.has_reread
            )
            if not isinstance(step, Work):
                return step
            assert self.entry is not None
            with span_of(
                self.entry.run, "dispatch", node=self.entry.row.node_id, step=type(step).__name__.lower()
            ) as span:
                outcome = await self._do(step)
                span.set_attribute("pausegate.status", self.entry.row.status)
            if not isinstance(outcome, GoOn):
                return outcome

    async def _do(self, step: Work) -> Recorded:
        try:
            match step:
                case Renew():
                    await renew(self.context, step.stored)
                case Reread():
                    await reread(self.context, step.records)
                case Attend():
                    ended = await attend(
                        self.context, step.call, step.workflow_id, self.dispatch_id, may_start=step.may_start
                    )
                    return await self._record(partial(record_callee, attended=step, attempt=ended))
                case _:
                    return await self._call(step)
        except CredentialsProblem as problem:
            return await self._with_entry(
                partial(hold_for_credentials, problem=problem), DispatchStatus.READY
            )
        except SourceUnavailable as problem:
            hold = partial(Entry.wait, until=now() + REREAD_AFTER, problem=as_problem(problem.message))
            return await self._with_entry(hold, DispatchStatus.READY)
        return GoOn()

    async def _call(self, step: Send | Look) -> Recorded:
        auth = step.stored.connection.auth if step.stored else None
        # An OAuth token that is turned down is renewed, once.
        may_renew = self.notes.refused is None and auth is not None and auth.token_url is not None
        if isinstance(step, Look):
            assert step.plan.lookup is not None
            answer = await self.context.sender.send(step.plan.lookup, step.access, follows_redirects=False)
            record = partial(record_lookup, look=step, answer=answer, may_renew=may_renew)
        else:
            answer = await self._attempt(step)
            record = partial(record_attempt, sent=step, attempt=answer, may_renew=may_renew)
        if answer.status == 401:
            self.notes.refused = step.access
        return await self._record(record)

    async def _attempt(self, step: Send) -> Attempt:
        match step.request:
            case Plan(request=request):
                return await self.context.sender.send(request, step.access, step.deadline)
            case ScriptCall() as call:
                return await run_script(self.context.setup.functions, call)
            case read:
                return await self._read(read)

    async def _read(self, read: RecordRead) -> Attempt:
        try:
            record = await read_outside(self.context, read.object_name, read.record_id)
        except SourceUnavailable as problem:
            return Attempt(problem=as_problem(problem.message))
        if record and read.select is not None:
            record = {name: value for name, value in record.items() if name in ("id", *read.select)}
        found = [record] if record else []
        return Attempt(
            Verdict.APPLIED, output={"result": found if read.as_list else record, "count": len(found)}
        )

    async def _record(self, record: Callable[[Entry], Awaitable[Recorded]]) -> Recorded:
        # The answer exists only here.
        return await through_outages(partial(self._with_entry, record, *DispatchStatus))

    async def _with_entry(self, action: Callable[[Entry], Awaitable[T]], *statuses: str) -> T | None:
        async with self.context.transaction() as tx:
            run = await tx.runs.find(self.run_id)
            row = await find_dispatch(tx, self.run_id, self.dispatch_id) if run else None
            if not (run and row and row.status in statuses):
                return None
            self.entry = Entry(tx, run, row)
            return await action(self.entry)
