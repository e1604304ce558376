"""Changes a Pausegate process from inside, as CHAOS_CHANGES says. It is loaded as PAUSEGATE_SETUP."""

import os
import signal
from contextlib import asynccontextmanager
from http import HTTPStatus
from pathlib import Path
from uuid import uuid4

from msgspec.structs import replace

from pausegate import errors
from pausegate.cli import processes
from pausegate.dispatch import claiming
from pausegate.dispatch.sender import Sender
from pausegate.flows import catalog
from pausegate.interpreter import advance as interpreter
from pausegate.interpreter.values import encode
from pausegate.runs import checkpoint, door, inbox, pauses
from pausegate.runs.run import LockedRuns
from pausegate.setup import Setup
from pausegate.store.database import Database
from pausegate.web.statuses import WIRE
from pausegate.workflows import proposer

SETUP = Setup()


def returning(value):
    async def stand_in(*_, **__):
        return value

    return stand_in


def next_release():
    """An interpreter that takes other turns and keeps other state, as a later one may."""
    advance = proposer.advance
    interpreter.STEPS_PER_TURN = 2

    def changed(*arguments):
        proposal = advance(*arguments)
        proposal.changes.put.setdefault("variables", {})["$release"] = 2
        return proposal

    proposer.advance = changed


def dying_at_commits():
    """Under the business key `after-3-…`, whichever process makes the third commit dies just after it."""
    flush, transaction, roots = LockedRuns.flush, Database.transaction, {}

    async def noting(self):
        await flush(self)
        roots[self._sql] = next(
            (run.business_key for run in self._runs.values() if run.parent_id is None), None
        )

    def count(key, when):
        if key and key.startswith(when):
            with (path := Path(os.environ["CHAOS_FOLDER"], key)).open("a") as commits:
                commits.write(".")
            if path.stat().st_size == int(key.split("-")[1]):
                os.kill(os.getpid(), signal.SIGKILL)

    @asynccontextmanager
    async def deadly(self):
        async with transaction(self) as sql:
            yield sql
            count(key := roots.pop(sql, None), "before")
        count(key, "after")

    LockedRuns.flush, Database.transaction = noting, deadly


def latest_revision():
    async def latest(sql, name, _):
        return encode((await catalog.current(sql, name)).flow.as_json())

    checkpoint.definition_of = latest


def no_claim():
    claim = pauses.claim

    async def always(tx, run, event, by, waiter=None):
        return await claim(tx, run, event, by, waiter) or await inbox.post(tx, run.id, event) or True

    door._require_open, pauses.claim = lambda *_: None, always


def trusted_signals():
    inbox.consume = lambda *given, consume=inbox.consume: _true_after(consume(*given))


async def _true_after(checking):
    await checking
    return True


def no_relay():
    processes.relay = returning(None)


def fresh_keys():
    send = Sender.send
    Sender.send = lambda self, request, *more, **named: send(
        self, replace(request, headers=request.headers | {"idempotency-key": str(uuid4())}), *more, **named
    )


def no_drift_check():
    claiming.check_clearance = checkpoint.recheck_after_read = returning(None)


def outage_as_missing():
    WIRE[errors.StoreUnavailable] = (HTTPStatus.NOT_FOUND, None)


for _change in os.environ.get("CHAOS_CHANGES", "").split():
    globals()[_change]()
