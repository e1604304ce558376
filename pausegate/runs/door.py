"""The resume door: read the pause, apply its node's policy, check the caller and the body, claim it.

A refusal changes nothing.
"""

import logging
from dataclasses import astuple, dataclass

import msgspec
from sqlalchemy.ext.asyncio import AsyncConnection

from pausegate.directory.tokens import Caller
from pausegate.errors import (
    AmbiguousPause,
    InvalidScreenInput,
    InvalidSignal,
    PermissionDenied,
    ResumeInProgress,
    RunNotFound,
)
from pausegate.interpreter import values
from pausegate.interpreter.draft import Draft, plain
from pausegate.interpreter.flow import Flow
from pausegate.interpreter.graph import Authority
from pausegate.interpreter.messages import Event, EventKind, PauseKind
from pausegate.interpreter.resume import Resume, forbidden_writes
from pausegate.interpreter.visit import Visit
from pausegate.runs import inbox, pauses
from pausegate.runs.answers import Ticket, next_rest, once, request_key
from pausegate.runs.context import Context, Transaction, now
from pausegate.runs.inbox import Road
from pausegate.runs.pauses import Pause, PauseStatus
from pausegate.runs.rest import Rest, ScreenView, screen_of, waiting
from pausegate.runs.run import Run, RunStatus, flow_of, load_state, lock_run, require_run
from pausegate.runs.turns import RawSignal

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Which:
    """Names a pause. With nothing named, it is the run's only one."""

    pause_id: str | None = None
    node_id: str | None = None
    signal: str | None = None

    def matches(self, pause: Pause) -> bool:
        has = (pause.id, pause.node_id, pause.signal)
        return all(wanted in (None, actual) for wanted, actual in zip(astuple(self), has, strict=True))


async def resume_run(
    context: Context,
    caller: Caller,
    flow_name: str,
    run_id: str,
    which: Which,
    resume: Resume,
    idempotency_key: str | None = None,
) -> Rest:
    key = request_key(idempotency_key, ["resume", caller.id, flow_name, run_id], [vars(which), plain(resume)])

    async def attempt() -> Ticket:
        # The pause is chosen before queueing for the lock, so a loser cannot end the next one instead.
        async with context.database.snapshot() as sql:
            run = await require_run(sql, flow_name, run_id)
            flow = await flow_of(sql, run)
            pause = await _choose(sql, caller, run, flow, which)
        async with context.transaction() as tx:
            run = await lock_run(tx.sql, run_id)
            _require_open(run, await pauses.find_pause(tx.sql, run_id, pause.id))
            await _check_body(tx.sql, run, flow, pause, resume)
            event = inbox.new_event(EventKind.RESUME, pause.id, plain(resume))
            await pauses.claim(tx, run, event, Road.SIGNAL, caller.id, key)
        return Ticket(run_id, event.id, tx.deliveries[event.id])

    ticket = await once(context, key, attempt)
    assert ticket is not None
    return await next_rest(context, ticket)


async def open_screen(
    context: Context, caller: Caller, flow_name: str, run_id: str, which: Which
) -> ScreenView:
    async with context.database.snapshot() as sql:
        run = await require_run(sql, flow_name, run_id)
        _require_right(caller, run)
        for pause in await pauses.live_pauses(sql, run_id):
            if pause.kind == PauseKind.SCREEN and pause.status == PauseStatus.OPEN and which.matches(pause):
                return screen_of(pause)
    raise RunNotFound(f"Run '{run_id}' shows no screen")


async def take_raw_signal(tx: Transaction, run: Run, signal: RawSignal) -> None:
    """Anyone in the namespace can send one, so it ends only a wait of its name, and only once."""
    if await inbox.has_row(tx, signal.id):
        return
    for pause in await pauses.live_pauses(tx.sql, run.id):
        if (
            pause.kind == PauseKind.SIGNAL
            and pause.signal == signal.name
            and pause.status == PauseStatus.OPEN
        ):
            try:
                resume = _read_signal_body(signal.body)
                await _check_body(tx.sql, run, await flow_of(tx.sql, run), pause, resume)
            except InvalidSignal as refusal:
                logger.warning("Signal %r to %s was refused: %r", signal.name, run.id, refusal.message)
            else:
                event = Event(signal.id, EventKind.RESUME, pause.id, plain(resume))
                await pauses.claim(tx, run, event, Road.CHECKPOINT, None)
            return
    logger.warning("Signal %r was dropped: %s has no wait of that name open", signal.name, run.id)


def _read_signal_body(body: bytes) -> Resume:
    """A resume body, or the inputs by themselves."""
    try:
        value = values.parse(body or b"null")
        is_flat = not isinstance(value, dict) or value.keys() - set(Resume.__struct_encode_fields__)
        return Resume() if value is None else msgspec.convert({"inputs": value} if is_flat else value, Resume)
    except (values.BadValueError, msgspec.ValidationError) as error:
        raise InvalidSignal(f"The signal's argument must be one JSON object: {error}") from None


async def _choose(sql: AsyncConnection, caller: Caller, run: Run, flow: Flow, which: Which) -> Pause:
    named = [pause for pause in await pauses.live_pauses(sql, run.id) if which.matches(pause)]
    if not named:
        ended = which.pause_id and await pauses.find_pause(sql, run.id, which.pause_id)
        raise _no_pause(run, ended if ended and which.matches(ended) else None, which)
    if all(flow.nodes_by_id[pause.node_id].resumed_by is not Authority.CALLER for pause in named):
        node = flow.nodes_by_id[named[0].node_id]
        raise PermissionDenied(f"Only the service that owns it can end the pause at {node.type} '{node.id}'")
    _require_right(caller, run)
    if len(named) > 1:
        listed = [entry.as_json() for entry in await waiting(sql, named)]
        raise AmbiguousPause(
            "The run has several pauses: name one by pauseId, nodeId or signal", pauses=listed
        )
    if named[0].kind == PauseKind.TIMER and not caller.is_granted(run.flow_name):
        raise PermissionDenied("Only an admin, or a key granted this flow, may cut a timer short")
    _require_open(run, named[0])
    return named[0]


def _require_right(caller: Caller, run: Run) -> None:
    is_starter = caller.id == run.started_by and caller.may_use(run.flow_name)
    if not is_starter and not caller.is_granted(run.flow_name):
        raise PermissionDenied("Only the run's starter, an admin, or a key granted this flow may do this")


def _require_open(run: Run, pause: Pause | None) -> None:
    if pause and pause.status == PauseStatus.CLAIMED:
        raise ResumeInProgress(f"Another resume holds the pause at '{pause.node_id}'")
    if not pause or pause.status != PauseStatus.OPEN:
        raise _no_pause(run, pause, Which())


def _no_pause(run: Run, ended: Pause | None, which: Which) -> RunNotFound:
    if run.status == RunStatus.CANCELLED:
        return RunNotFound(f"Run '{run.id}' was cancelled")
    if run.is_over:
        return RunNotFound(f"Run '{run.id}' has finished: it is {run.status}")
    if ended:
        return RunNotFound(f"The pause at '{ended.node_id}' has finished")
    if which.pause_id:
        return RunNotFound(f"Such a pause of run '{run.id}' never existed")
    return RunNotFound(f"Run '{run.id}' is {run.status} and has no such pause open")


async def _check_body(sql: AsyncConnection, run: Run, flow: Flow, pause: Pause, resume: Resume) -> None:
    draft = Draft(flow, await load_state(sql, run.id), now())
    at = draft.asker(pause.id)
    assert at is not None, "an open pause always has its position"
    visit = Visit(draft, at)
    answers = list(visit.node.answer_faults(visit, resume.inputs))
    forbidden = list(forbidden_writes(visit, resume))
    # On a screen, a reserved name is the graver fault; any other stray key is just not one of its fields.
    if pause.kind == PauseKind.SCREEN and answers and not any(name.startswith("$") for name in resume.inputs):
        raise InvalidScreenInput.of("The answers were refused", answers)
    if forbidden or answers:
        raise InvalidSignal.of("The resume was refused", forbidden or answers)
