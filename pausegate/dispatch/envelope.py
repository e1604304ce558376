"""Takes a dispatch as far as it can go now: claim the ledger row, make one call, record it, and again.

Temporal cannot promise that two of these never overlap, so each attempt claims the row first, and one
that never reported back counts as unknown. No network call happens inside a transaction.
"""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from pausegate.dispatch.claiming import Look, Renew, Send, hold_for_credentials, next_step
from pausegate.dispatch.credentials import CredentialsProblem, renew
from pausegate.dispatch.ledger import UNDER_WAY, DispatchStatus, find_dispatch
from pausegate.dispatch.outcomes import Entry, Later
from pausegate.dispatch.recording import GoOn, Recorded, record_attempt, record_lookup
from pausegate.dispatch.scripts import Functions, run_script
from pausegate.dispatch.sender import Access, Sender
from pausegate.errors import StoreUnavailable
from pausegate.interpreter.messages import Event, ScriptCall
from pausegate.runs.context import Context

T = TypeVar("T")


@dataclass
class Envelope:
    context: Context
    sender: Sender
    functions: Functions
    run_id: str
    dispatch_id: str
    # An OAuth token that is turned down is renewed, once.
    refused: Access | None = None

    async def deliver(self) -> Event | Later | None:
        """The event that settles it, or when to come back. None if it is parked, held or settled already."""
        while True:
            step = await self._with_entry(partial(next_step, refused=self.refused), *UNDER_WAY)
            outcome = await self._take(step) if isinstance(step, Send | Look | Renew) else step
            if not isinstance(outcome, GoOn):
                return outcome

    async def _take(self, step: Send | Look | Renew) -> Recorded:
        if isinstance(step, Renew):
            try:
                await renew(self.context, self.sender, step.stored)
            except CredentialsProblem as problem:
                return await self._with_entry(
                    partial(hold_for_credentials, problem=problem), DispatchStatus.READY
                )
            return GoOn()

        auth = step.stored.connection.auth if step.stored else None
        may_renew = self.refused is None and auth is not None and auth.token_url is not None
        if isinstance(step, Look):
            assert step.plan.lookup is not None
            answer = await self.sender.send(step.plan.lookup, step.access)
            record = partial(record_lookup, look=step, answer=answer, may_renew=may_renew)
        else:
            if isinstance(step.request, ScriptCall):
                answer = await run_script(self.functions, step.request)
            else:
                answer = await self.sender.send(step.request.request, step.access, step.deadline)
            record = partial(record_attempt, sent=step, attempt=answer, may_renew=may_renew)
        if answer.status == 401:
            self.refused = step.access
        while True:
            try:
                return await self._with_entry(record, *DispatchStatus)
            except StoreUnavailable:
                await asyncio.sleep(1)  # the answer exists only here, so hold it until the store is back

    async def _with_entry(self, action: Callable[[Entry], Awaitable[T]], *statuses: str) -> T | None:
        async with self.context.transaction() as tx:
            run = await tx.runs.find(self.run_id)
            row = await find_dispatch(tx, self.run_id, self.dispatch_id) if run else None
            return await action(Entry(tx, run, row)) if run and row and row.status in statuses else None
