"""A run's status is worked out from what it still waits for, in one place."""

from dataclasses import dataclass

from pausegate.approvals.closing import close_requests
from pausegate.dispatch.ledger import DispatchRow, DispatchStatus, abandon_unsent, unsettled
from pausegate.interpreter.draft import plain
from pausegate.interpreter.messages import Ending, PauseKind
from pausegate.runs import inbox, pauses
from pausegate.runs.context import Transaction, now
from pausegate.runs.pauses import Pause, PauseStatus
from pausegate.runs.rest import rest_of
from pausegate.runs.run import Run, RunStatus
from pausegate.store.tables import pauses as pause_table


@dataclass(frozen=True)
class Outstanding:
    events: list[bytes]
    pauses: list[Pause]
    dispatches: list[DispatchRow]


async def end_run(tx: Transaction, run: Run, ending: Ending, by: str | None = None) -> None:
    """Decide the run's outcome, and close its pauses, requests and unsent writes."""
    run.ending, run.busy = plain(ending), False
    if ending.status == "completed":
        return  # every path has ended, so nothing is open
    closing = [pause_table.c.run_id == run.id, pause_table.c.status.in_(pauses.LIVE)]
    if ending.status != "cancelled":
        closing.append(pause_table.c.kind != PauseKind.UNKNOWN_OUTCOME)
    await pauses.move(tx, PauseStatus.CLOSED, *closing)
    await close_requests(tx, run.id, by, ending.error)
    await abandon_unsent(tx, run.id, stop_resending=ending.status == "cancelled")


async def settle(tx: Transaction, run: Run) -> Outstanding:
    """Bring `run.status` up to date and, if the run has come to rest, answer its callers.

    The caller saves the run. A failed or refused run is over only when each write in flight has an
    outcome; a cancelled one is over at once, and its dispatches show what became of them.
    """
    if run.ending:
        await inbox.discard_pending(tx, run.id)
    events = [] if run.ending else await inbox.pending(tx, run.id)
    live = await pauses.live_pauses(tx.sql, run.id)
    dispatches = await unsettled(tx, run.id)
    under_way = [dispatch for dispatch in dispatches if dispatch.status != DispatchStatus.UNKNOWN]
    outstanding = Outstanding(events, live, under_way)

    if run.ending and (not dispatches or run.ending["status"] == RunStatus.CANCELLED):
        run.status, run.completed_at = run.ending["status"], run.completed_at or now()
    elif run.busy or events or under_way or any(pause.status != PauseStatus.OPEN for pause in live):
        run.status = RunStatus.RUNNING
        return outstanding
    else:
        run.status = RunStatus.PAUSED
    await inbox.answer(tx, run.id, (await rest_of(tx.sql, run, live)).as_json())
    return outstanding
