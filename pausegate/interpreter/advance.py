"""One turn of a run: take the events, then run nodes until each path needs the world."""

from collections.abc import Callable, Iterable
from datetime import datetime, timedelta

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from pausegate.interpreter.beginning import Trigger, begin
from pausegate.interpreter.draft import Draft
from pausegate.interpreter.expressions import ExpressionError, TemplateError
from pausegate.interpreter.failures import Failure, FailureKind, GuardFailure, NodeFailure
from pausegate.interpreter.flow import Flow
from pausegate.interpreter.graph import Done
from pausegate.interpreter.messages import (
    Ask,
    Dispatch,
    Effect,
    Ending,
    Event,
    EventKind,
    RecordCall,
    StartChild,
)
from pausegate.interpreter.recall import place_of
from pausegate.interpreter.routing import choose, leave
from pausegate.interpreter.state import At, Changes, Fork, Region, RunState
from pausegate.interpreter.steps import log_success
from pausegate.interpreter.unwinding import fail, interrupt
from pausegate.interpreter.values import JsonObject
from pausegate.interpreter.visit import Visit

MAX_VISITS = 100
STEPS_PER_TURN = 2000


class Proposal(Struct, frozen=True, omit_defaults=True):
    """What a turn would do. `busy` means that it stopped early and wants another turn at once."""

    changes: Changes
    effects: list[Effect] = []
    steps: list[JsonObject] = []
    ending: Ending | None = None
    busy: bool = False
    clock: datetime | None = None


def advance(
    flow: Flow,
    state: RunState,
    events: Iterable[Event],
    now: datetime,
    has_time: Callable[[], bool] = lambda: True,
    watch: dict[str, Ask] | None = None,
) -> Proposal:
    """Pure: `state` is left as it is, and an event that nothing awaits is ignored.

    With `watch`, it plays the past: the clock follows the known answers, and each ask is noted there.
    """
    run = Draft(flow, state, now)
    for event in events:
        if not run.ending:
            _take(run, event)
    for _ in range(STEPS_PER_TURN):
        if run.ending or not (run.progress.queue or run.progress.recalled):
            break
        if run.progress.queue:
            _step(run, run.positions[run.progress.queue.pop(0)])
        elif answer := run.recall():
            if watch is not None:
                run.set_clock(max(run.now, answer.at))
            _take(run, answer.event)
        if not has_time():
            break
    busy = bool(run.progress.queue or run.progress.recalled) and not run.ending
    if watch is not None:
        watch |= {place_of(ask.id): ask for ask in run.asked}
    return Proposal(
        run.changes(), run.effects, run.steps, run.ending, busy, None if watch is None else run.now
    )


def _take(run: Draft, event: Event) -> None:
    if event.kind in (EventKind.START, EventKind.RETRY):
        if run.positions:
            run.ask_again()
        else:
            begin(run, msgspec.convert(event.data, Trigger))
    elif (at := run.asker(event.target)) and event.target == at.time_limit:
        run.release(at, event.target)
        if not (at.closing or at.failure):
            limit = run.flow.nodes_by_id[at.node].timeout_ms
            interrupt(run, at, Failure(f"timed out after {limit} ms", node=at.node))
    elif at:
        _answer(run, at, run.release(at, event.target), event)


def _answer(run: Draft, at: At, asked: Ask, event: Event) -> None:
    failure = None
    if (
        event.kind is EventKind.RESULT
        and isinstance(asked, RecordCall | StartChild)
        and event.data.get("written")
    ):
        run.follow_writes(event.data["written"])
    if event.kind is EventKind.FAILURE:
        failure = replace(msgspec.convert(event.data, Failure), node=at.node, effect=event.target)
    # A node that is being given up, or that waits out a backoff, only counts its answers.
    is_idle = at.closing or at.failure or at.entered_at is None
    if failure and (not is_idle or failure.kind is FailureKind.REFUSAL):
        fail(run, at, failure)
    elif not is_idle:
        _attempt(run, at, lambda visit: visit.node.wake(visit, asked, event))
    else:
        if isinstance(asked, Dispatch) and not failure:
            log_success(run, at)
        if not at.open:
            run.progress.queue.append(at.id)


def _step(run: Draft, position: Region | At | Fork) -> None:
    match position:
        case _ if position.closing:
            run.remove(position)
        case At(failure=Failure() as failure):
            position.failure = None
            if failure.node == position.node:
                fail(run, position, failure)
            else:
                _attempt(
                    run, position, lambda visit: visit.node.regions_failed(visit, failure), failure.effect
                )
        case At(entered_at=None):
            position.entered_at = run.now
            _attempt(run, position, _enter)
        case At():
            _attempt(run, position, lambda visit: visit.node.regions_ended(visit))
        case Fork():
            _choose(run, position)
        case Region():
            run.remove(position)
            if position.parent is None:
                _complete(run)


def _enter(visit: Visit) -> Done | None:
    node = visit.node
    if visit.at.visit > MAX_VISITS:
        raise GuardFailure(f"entered more than {MAX_VISITS} times")
    done = node.enter(visit)
    if done is None and node.timeout_ms and not node.limits_own_time:
        visit.limit_time(timedelta(milliseconds=node.timeout_ms))
    return done


def _attempt(run: Draft, at: At, action: Callable[[Visit], Done | None], effect: str = "") -> None:
    visit = Visit(run, at)
    try:
        done = action(visit)
    except NodeFailure as failure:
        fail(run, at, Failure(str(failure), failure.kind, node=at.node, effect=effect))
    except ExpressionError as error:
        kind = FailureKind.GUARD if isinstance(error, TemplateError) else FailureKind.ERROR
        fail(run, at, Failure(str(error), kind, node=at.node))
    else:
        if done is not None:
            _succeed(visit, done)


def _succeed(visit: Visit, done: Done) -> None:
    run, at = visit.run, visit.at
    for key, value in done.outputs.items():
        run.bind(f"{at.node}.{key}", value)
    log_success(run, at, done.counts)
    if fork := leave(run, at, visit.edges() if done.edges is None else done.edges):
        _choose(run, fork)


def _choose(run: Draft, fork: Fork) -> None:
    try:
        choose(run, fork)
    except NodeFailure as failure:
        fail(run, fork, Failure(str(failure), node=fork.node))


def _complete(run: Draft) -> None:
    names = [variable.name for variable in run.flow.variables if variable.is_output]
    output = {name: run.variables[name] for name in names if name in run.variables}
    was_approved = run.progress.approved is not None
    run.ending = Ending(
        "completed",
        output,
        message=run.flow.success_message,
        was_approved=was_approved,
        written=run.progress.written,
        was_answered=any(run.progress.outside.values()),
    )
