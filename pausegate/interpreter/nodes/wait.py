import re
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import Literal

from pydantic import Field

from pausegate.interpreter.expressions import ExpressionError, is_constant, moment_after
from pausegate.interpreter.expressions.dates import read_instant
from pausegate.interpreter.faults import Fault
from pausegate.interpreter.fields import Template, TextTemplate, VariableName
from pausegate.interpreter.graph import Authority, Done, Edge, Node
from pausegate.interpreter.messages import Ask, Event, EventKind, PauseKind
from pausegate.interpreter.resume import apply_resume
from pausegate.interpreter.schema import Name, Strict
from pausegate.interpreter.values import Json, JsonObject, is_number, timestamp
from pausegate.interpreter.visit import Visit

_ANY_MOMENT = datetime(2000, 1, 1, tzinfo=UTC)
_JSON_TYPES = {"string": str, "boolean": bool, "object": dict, "array": list}
_WRITE_DEADLINE = "write 'deadline' in waitEventConfig, with an edge labelled 'timeout'"
_OLDER_CONFIG = {
    "eventType": "eventType",
    "duration": "timerDuration",
    "timerDuration": "timerDuration",
    "signal": "signalName",
    "signalName": "signalName",
}
TIMEOUT = "timeout"


class WaitEventConfig(Strict):
    event_type: Literal["timer", "signal", "webhook", "manual", "condition"]
    timer_duration: Template = None
    signal_name: Name | None = None
    deadline: TextTemplate | None = None

    advice = dict.fromkeys(("timeoutMs", "onTimeout", "timeout"), _WRITE_DEADLINE)


class WaitConfig(Strict):
    """Empty once its older spellings have moved to `waitEventConfig`."""

    advice = {
        **WaitEventConfig.advice,
        **dict.fromkeys(_OLDER_CONFIG, "waitEventConfig already says this"),
        "deadline": "it goes in waitEventConfig",
    }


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
    config: WaitConfig = Field(default_factory=WaitConfig)
    input_schema: dict[VariableName, Parameter] | None = None

    resumed_by = Authority.CALLER

    @classmethod
    def normalize(cls, data: JsonObject) -> JsonObject:
        config, event = data.get("config"), data.get("waitEventConfig", {})
        if not isinstance(config, dict) or not isinstance(event, dict) or not config.keys() & _OLDER_CONFIG:
            return data
        config, event = dict(config), dict(event)
        for older, current in _OLDER_CONFIG.items():
            if older in config and event.setdefault(current, config[older]) == config[older]:
                del config[older]
        event.setdefault("eventType", "signal" if "signalName" in event else "timer")
        return {**data, "config": config, "waitEventConfig": event}

    def enter(self, visit: Visit) -> None:
        config, now = self.wait_event_config, visit.run.now
        if config.event_type == "timer":
            due_at = moment_after(visit.render(config.timer_duration), now)
            visit.memory["waitUntil"] = timestamp(due_at)
            visit.pause(PauseKind.TIMER, due_at=due_at)
        else:
            deadline = None if config.deadline is None else _deadline(visit.render(config.deadline), now)
            visit.pause(PauseKind.SIGNAL, signal=config.signal_name, due_at=deadline)

    def wake(self, visit: Visit, asked: Ask, event: Event) -> Done:
        if event.kind is EventKind.RESUME:
            return Done(visit.memory, apply_resume(visit, event).edges)
        return Done(
            visit.memory, None if self.wait_event_config.deadline is None else visit.labelled(TIMEOUT)
        )

    def resumable_edges(self, visit: Visit) -> list[Edge]:
        return [edge for edge in visit.edges() if edge.label != TIMEOUT]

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
            yield Fault(("timeoutMs",), f"does not limit a wait; {_WRITE_DEADLINE}")
        has_timeout_edge = any(edge.label == TIMEOUT for edge in edges)
        for key, problem in _config_problems(self.wait_event_config, has_timeout_edge):
            yield Fault(("waitEventConfig", key), problem)


def _config_problems(config: WaitEventConfig, has_timeout_edge: bool) -> Iterator[tuple[str, str]]:
    is_timer = config.event_type == "timer"
    if is_timer != (config.timer_duration is not None):
        yield "timerDuration", "is required for a timer" if is_timer else "only a timer has a duration"
    if is_timer and config.signal_name is not None:
        yield "signalName", "no signal can end a timer"
    if is_timer and config.deadline is not None:
        yield "deadline", "a timer ends by itself; write 'timerDuration'"
    elif config.deadline is not None and not has_timeout_edge:
        yield "deadline", "needs an edge from this node labelled 'timeout'"
    elif config.deadline is None and has_timeout_edge:
        yield "deadline", "is required: only a deadline follows the edge labelled 'timeout'"
    for key, value, read in [
        ("timerDuration", config.timer_duration, moment_after),
        ("deadline", config.deadline, _deadline),
    ]:
        try:
            if value is not None and is_constant(value):
                read(value, _ANY_MOMENT)
        except ExpressionError as error:
            yield key, str(error)


def _deadline(value: Json, now: datetime) -> datetime:
    """A duration from now, or an instant. Without an offset, an instant is in UTC."""
    if not (isinstance(value, str) and re.match(r"\d{4}-\d\d-\d\d", value)):
        return moment_after(value, now)
    if moment := read_instant(value):
        return moment
    raise ExpressionError(f"{value!r:.80} is not an ISO instant such as 2027-01-31T17:00:00Z")
