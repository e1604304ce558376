"""The checkpoint: one transaction that accepts a proposed turn, or answers with the truth.

A proposal is accepted only if the workflow has seen exactly the turns recorded here, and each event
that it acted on equals a pending inbox row. So a forged, stale or beaten event moves nothing. A
workflow that is out of step (new, reset, continued, or retrying a task whose commit went through) is
handed the whole state. Commands are derived from the rows that are outstanding, so none can be lost.
"""

from msgspec import Raw

from pausegate.approvals.case import Case
from pausegate.approvals.clearance import recheck_after_read
from pausegate.approvals.deadlines import meet_deadlines
from pausegate.approvals.opening import open_round
from pausegate.dispatch.ledger import DispatchRow
from pausegate.flows.catalog import definition_of
from pausegate.interpreter.advance import Proposal
from pausegate.interpreter.messages import Ending, Event, EventKind, OpenPause, PauseKind, RecordCall
from pausegate.interpreter.state import Changes
from pausegate.interpreter.values import decode_as, encode
from pausegate.runs import inbox, pauses
from pausegate.runs.cancel import cancel_run
from pausegate.runs.context import Context, Transaction, now
from pausegate.runs.effects import carry_out
from pausegate.runs.forgetting import note_forgetting
from pausegate.runs.lifecycle import Outstanding, end_run, settle
from pausegate.runs.pauses import Pause, PauseStatus
from pausegate.runs.run import Run
from pausegate.runs.showing import attributes_of, details_of
from pausegate.runs.signals import take_raw_signal
from pausegate.runs.stored_state import load_state, mark_pause_ended, outgrows, save_changes, save_steps
from pausegate.runs.tracing import span_of
from pausegate.runs.turns import (
    DISPATCH,
    NOTHING,
    OPEN_APPROVAL,
    CancelRequested,
    Claim,
    Command,
    RawSignal,
    RunLocal,
    RunRemote,
    StartTimer,
    Then,
    TimerFired,
    Turn,
    TurnRequest,
    next_head,
)

# One workflow task's results travel in one message, which Temporal limits to 4 MB.
BYTES_PER_BREATH = 1_000_000
# Time for an attempt to record its outcome, beyond the request's own limit.
RECORDING_SECONDS = 30


async def checkpoint(context: Context, run_id: str, request: TurnRequest) -> bytes:
    """Returns the `Turn` as the bytes that Temporal is to record."""
    async with context.transaction() as tx:
        run, tx.checkpointing = await tx.runs.find(run_id), run_id
        if run is None:
            return encode(Turn("finish", request.heard))

        with span_of(run, "checkpoint"):
            return await _take_turn(tx, run, request)


async def _take_turn(tx: Transaction, run: Run, request: TurnRequest) -> bytes:
    if request.number > run.turns:
        await note_forgetting(tx, run, None)
    run.turns = max(run.turns, request.number) + 1
    flow, changes = NOTHING, None
    if (
        request.head == run.head
        and request.proposal
        and not run.ending
        and await inbox.consume(tx, run.id, request.events, request.delivered)
    ):
        proposal, mib = decode_as(request.proposal, Proposal), tx.context.settings.state_mib
        if await outgrows(tx.sql, run, proposal.changes, len(request.proposal), mib * 2**20):
            await end_run(tx, run, Ending("failed", error=f"The run would hold more than {mib} MiB"))
        else:
            await _accept(tx, run, proposal, request.events)
            changes = proposal.changes
    for claim in request.claims:
        await _take_claim(tx, run, claim)

    if request.head != run.head:  # it was so from the start, or a claim has had the run run anew
        flow = Raw(await definition_of(tx.sql, run.flow_name, run.flow_revision))
        changes = Changes(await load_state(tx.sql, run.id))

    outstanding = await settle(tx, run)
    then = _then(run, request, outstanding)
    wanted = [] if then == "roll_over" else _commands(outstanding)
    wanted_ids, started = {command.id for command in wanted}, {*request.timers, *request.activities}
    record = encode(
        Turn(
            then,
            request.heard,
            flow,
            changes,
            events=[Raw(event) for event in outstanding.events],
            commands=[command for command in wanted if command.id not in started],
            stop_timers=[timer for timer in request.timers if timer not in wanted_ids],
            number=run.turns,
            details=details_of(run, outstanding) if then == "wait" else "",
            attributes=attributes_of(run, outstanding)
            if tx.context.settings.search_attributes and then in ("wait", "finish")
            else {},
        )
    )
    run.head = next_head(request.head, record)
    return record


async def _accept(tx: Transaction, run: Run, proposal: Proposal, events: list[Event]) -> None:
    if ended := [event.target for event in events if event.target.startswith("pause_")]:
        for pause_id in await pauses.end_claimed(tx, ended):
            await mark_pause_ended(tx.sql, run, pause_id)
    if paused_children := [
        event.target
        for event in events
        if event.kind is EventKind.RESULT and event.target.startswith("run_") and event.data.get("hasPaused")
    ]:
        await mark_pause_ended(tx.sql, run, paused_children[-1])
    await save_changes(tx.sql, run, proposal.changes)
    await save_steps(tx.sql, run, proposal.steps)
    await carry_out(tx, run, proposal.effects)
    run.busy = proposal.busy
    if proposal.ending:
        await end_run(tx, run, proposal.ending)
    elif run.may_need_approval and (about := run.stored_record):
        reads = (
            each
            for each in proposal.effects
            if isinstance(each, RecordCall) and each.action in ("get", "update")
        )
        if any(each.object_name == about[0] for each in reads):
            await recheck_after_read(tx, run)
    # A record in another system has to be read first, which takes an activity of its own.
    for effect in () if run.outside_record else proposal.effects:
        if isinstance(effect, OpenPause) and effect.kind is PauseKind.APPROVAL:
            await open_round(tx, run, effect.id)


async def _take_claim(tx: Transaction, run: Run, claim: Claim) -> None:
    match claim:
        case TimerFired():
            pause = await pauses.find_pause(tx.sql, claim.timer_id.partition("@")[0])
            if pause and pause.due_at and _timer_id(pause) == claim.timer_id:
                if pause.kind != PauseKind.APPROVAL:
                    await pauses.claim(tx, run, inbox.new_event(EventKind.TIMER, pause.id), None)
                    return
                for case in await Case.pending(tx, run_id=run.id, pause_id=pause.id):
                    await meet_deadlines(case, max(now(), pause.due_at))
        case RawSignal():
            await take_raw_signal(tx, run, claim)
        case CancelRequested() if not run.is_over:
            await cancel_run(tx, run, None, "Cancelled in Temporal")


def _then(run: Run, request: TurnRequest, outstanding: Outstanding) -> Then:
    if run.is_over:
        return "finish"
    if request.history_is_long:
        return "roll_over"
    if not (run.busy or outstanding.events):
        return "wait"
    return "breathe" if request.bytes_since_breath > BYTES_PER_BREATH else "again"


def _commands(outstanding: Outstanding) -> list[Command]:
    commands: list[Command] = [
        RunRemote(dispatch.id, DISPATCH, _seconds_for(dispatch)) for dispatch in outstanding.dispatches
    ]
    for pause in outstanding.pauses:
        if pause.status == PauseStatus.OPENING:
            commands.append(RunLocal(pause.id, OPEN_APPROVAL))
        elif pause.status == PauseStatus.OPEN and pause.due_at:
            commands.append(StartTimer(_timer_id(pause), max((pause.due_at - now()).total_seconds(), 0.001)))
    return commands


def _seconds_for(dispatch: DispatchRow) -> float:
    """One activity may renew a token, attempt, look up and attempt again. Its heartbeat tells of a death."""
    return 3 * (dispatch.request.timeout_ms / 1000 + RECORDING_SECONDS)


def _timer_id(pause: Pause) -> str:
    """A retry opens a pause again, and the timer of its earlier opening must not end it."""
    return f"{pause.id}@{pause.opened_at.timestamp()}@{pause.due_at and pause.due_at.timestamp()}"
