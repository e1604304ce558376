"""What passes between the interpreter and the world: events in, effects out."""

from datetime import datetime
from enum import StrEnum
from typing import Literal

from msgspec import Struct

from pausegate.interpreter.values import JsonObject


class EventKind(StrEnum):
    START = "start"
    RESUME = "resume"
    TIMER = "timer"
    DECISION = "decision"
    RESULT = "result"
    FAILURE = "failure"
    CANCEL = "cancel"


class Event(Struct, frozen=True, omit_defaults=True):
    """One inbox row. `target` is the id of the effect that it answers."""

    id: str
    kind: EventKind
    target: str = ""
    data: JsonObject = {}


class PauseKind(StrEnum):
    TIMER = "timer"
    SIGNAL = "signal"
    SCREEN = "screen"
    APPROVAL = "approval"
    UNKNOWN_OUTCOME = "unknown_outcome"


class OpenPause(Struct, frozen=True, tag="pause", omit_defaults=True):
    id: str
    node_id: str
    kind: PauseKind
    signal: str | None = None
    due_at: datetime | None = None
    detail: JsonObject = {}


class HttpRequest(Struct, frozen=True):
    """A request exactly as every attempt sends it."""

    method: str
    url: str
    headers: dict[str, str]
    body: str | None
    timeout_ms: int


class Dispatch(Struct, frozen=True, tag="dispatch"):
    id: str
    node_id: str
    key: str
    request: HttpRequest


Effect = OpenPause | Dispatch


class Ending(Struct, frozen=True, omit_defaults=True):
    """How a run ends. `message` is the flow's own success or error message."""

    status: Literal["completed", "failed", "refused", "cancelled"]
    output: JsonObject | None = None
    error: str | None = None
    message: str | None = None
