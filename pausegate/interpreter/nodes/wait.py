from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import Literal

from pydantic import Field

from pausegate.interpreter.expressions import ExpressionError, is_constant, moment_after
from pausegate.interpreter.graph import Authority, Done, Edge, Node
from pausegate.interpreter.messages import Event, EventKind, OpenPause, PauseKind
from pausegate.interpreter.resume import apply_resume
from pausegate.interpreter.schema import Fault, Name, Strict, Template
from pausegate.interpreter.values import Json, JsonObject, is_number, timestamp
from pausegate.interpreter.visit import Visit

_ANY_MOMENT = datetime(2000, 1, 1, tzinfo=UTC)
_JSON_TYPES = {"string": str, "boolean": bool, "object": dict, "array": list}
_NO_TIMEOUT = "a wait is not limited this way; it waits until it is resumed"


class WaitEventConfig(Strict):
    event_type: Literal["timer", "signal", "webhook", "manual", "condition"]
    timer_duration: Template = None
    signal_name: Name | None = None

    advice = {"timeoutMs": _NO_TIMEOUT, "onTimeout": _NO_TIMEOUT}


class Parameter(Strict):
    type: Literal["string", "number", "boolean", "object", "array"]
    required: bool = False
    description: str | None = None

    def problem_with(self, value: Json) -> str | None:
        if value is None:
            return "is required" if self.required else None
        fits = is_number(value) if self.type == "number" else isinstance(value, _JSON_TYPES[self.type])
        return None if fits else f"must be of type {self.type}"


class Wait(Node):
    """Pauses until a timer fires, or until it is resumed or its signal arrives."""

    type: Literal["wait"]
    wait_event_config: WaitEventConfig
    config: Strict = Field(default_factory=Strict)
    input_schema: dict[Name, Parameter] | None = None

    resumed_by = Authority.CALLER

    def enter(self, visit: Visit) -> None:
        config, pause_id = self.wait_event_config, f"pause_{visit.digest()}"
        if config.event_type == "timer":
            due_at = moment_after(visit.render(config.timer_duration), visit.run.now)
            visit.memory["waitUntil"] = timestamp(due_at)
            visit.ask(OpenPause(pause_id, self.id, PauseKind.TIMER, due_at=due_at))
        else:
            visit.ask(OpenPause(pause_id, self.id, PauseKind.SIGNAL, signal=config.signal_name))

    def wake(self, visit: Visit, event: Event) -> Done:
        edges = apply_resume(visit, event).edges if event.kind is EventKind.RESUME else None
        return Done(visit.memory, edges)

    def accepted_names(self) -> frozenset[str]:
        return frozenset(self.input_schema or ())

    def answer_faults(self, visit: Visit, inputs: JsonObject) -> Iterator[Fault]:
        if self.input_schema is None:
            return
        for name in inputs:
            if name not in self.input_schema:
                yield Fault((name,), "is not in this wait's inputSchema", "unknown_field")
        for name, parameter in self.input_schema.items():
            if problem := parameter.problem_with(inputs.get(name)):
                yield Fault((name,), problem)

    def faults(self, edges: Sequence[Edge]) -> Iterator[Fault]:
        if self.timeout_ms is not None:
            yield Fault(("timeoutMs",), _NO_TIMEOUT)
        config, duration_path = self.wait_event_config, ("waitEventConfig", "timerDuration")
        if config.event_type != "timer":
            if config.timer_duration is not None:
                yield Fault(duration_path, "only a timer has a duration")
            return
        if config.signal_name is not None:
            yield Fault(("waitEventConfig", "signalName"), "no signal can end a timer")
        if config.timer_duration is None:
            yield Fault(duration_path, "is required for a timer", "required")
        elif is_constant(config.timer_duration):
            try:
                moment_after(config.timer_duration, _ANY_MOMENT)
            except ExpressionError as error:
                yield Fault(duration_path, str(error))
