"""One turn of a run: take the events, then run nodes until each path needs the world."""

from collections.abc import Callable, Iterable
from datetime import datetime
from functools import partial

import msgspec
from msgspec import Struct

from pausegate.interpreter.beginning import Trigger, begin
from pausegate.interpreter.draft import Draft
from pausegate.interpreter.expressions import ExpressionError
from pausegate.interpreter.failures import GuardFailure, NodeFailure, Refusal
from pausegate.interpreter.flow import Flow
from pausegate.interpreter.graph import Done
from pausegate.interpreter.messages import Effect, Ending, Event, EventKind
from pausegate.interpreter.routing import choose, leave
from pausegate.interpreter.state import At, Changes, Fork, Region, RunState
from pausegate.interpreter.steps import log_failure, log_success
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


def advance(
    flow: Flow,
    state: RunState,
    events: Iterable[Event],
    now: datetime,
    has_time: Callable[[], bool] = lambda: True,
) -> Proposal:
    """Pure: `state` is left as it is, and an event that nothing awaits is ignored."""
    turn = _Turn(Draft(flow, state, now))
    run = turn.run
    for event in events:
        if not turn.ending:
            turn.take(event)
    for _ in range(STEPS_PER_TURN):
        if turn.ending or not run.progress.queue:
            break
        turn.step(run.positions[run.progress.queue.pop(0)])
        if not has_time():
            break
    busy = bool(run.progress.queue) and not turn.ending
    return Proposal(run.changes(), run.effects, run.steps, turn.ending, busy)


class _Turn:
    def __init__(self, run: Draft) -> None:
        self.run = run
        self.ending: Ending | None = None

    def take(self, event: Event) -> None:
        run = self.run
        if event.kind is EventKind.START:
            trigger = msgspec.convert(event.data, Trigger)
            begin(run, trigger)
            if trigger.error:
                self._end_badly(run.flow.start.id, GuardFailure(trigger.error))
        elif at := run.asker(event.target):
            run.awaiting.drop(event.target)
            at.open -= 1
            self._attempt(at, partial(_wake, event=event))

    def step(self, position: Region | At | Fork) -> None:
        match position:
            case At():
                position.entered_at = self.run.now
                self._attempt(position, _enter)
            case Fork():
                self._choose(position)
            case Region():
                self.run.remove(position)
                self._complete()

    def _attempt(self, at: At, action: Callable[[Visit], Done | None]) -> None:
        visit = Visit(self.run, at)
        try:
            done = action(visit)
        except ExpressionError as error:
            return self._fail(at, NodeFailure(str(error)))
        except NodeFailure as failure:
            return self._fail(at, failure)
        if done is not None:
            for key, value in done.outputs.items():
                self.run.bind(f"{at.node}.{key}", value)
            log_success(self.run, at)
            if fork := leave(self.run, at, visit.edges() if done.edges is None else done.edges):
                self._choose(fork)
        return None

    def _choose(self, fork: Fork) -> None:
        try:
            choose(self.run, fork)
        except NodeFailure as failure:
            self._end_badly(fork.node, failure)

    def _fail(self, at: At, failure: NodeFailure) -> None:
        if isinstance(failure, Refusal):
            log_success(self.run, at)
        else:
            log_failure(self.run, at, failure.message)
        self._end_badly(at.node, failure)

    def _end_badly(self, node_id: str, failure: NodeFailure) -> None:
        if isinstance(failure, Refusal):
            self.ending = Ending("refused", error=failure.message)
        else:
            error = f"Node '{node_id}' failed: {failure.message}"
            self.ending = Ending("failed", error=error, message=self.run.flow.error_message)

    def _complete(self) -> None:
        flow, variables = self.run.flow, self.run.variables
        names = [variable.name for variable in flow.variables if variable.is_output]
        output = {name: variables[name] for name in names if name in variables}
        self.ending = Ending("completed", output=output, message=flow.success_message)


def _enter(visit: Visit) -> Done | None:
    if visit.at.visit > MAX_VISITS:
        raise GuardFailure(f"entered more than {MAX_VISITS} times")
    return visit.node.enter(visit)


def _wake(visit: Visit, event: Event) -> Done | None:
    if event.kind is EventKind.FAILURE:
        raise NodeFailure(event.data["message"], event.data.get("output"))
    return visit.node.wake(visit, event)
