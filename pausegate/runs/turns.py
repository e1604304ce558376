"""What the workflow and its activities say to each other.

`Turn` and its commands are recorded in Temporal histories, so their meaning is frozen: add to them,
never change them. A `TurnRequest` is not recorded, and changes freely.
"""

import hashlib
from typing import Any, Literal

from msgspec import Raw, Struct
from temporalio.api.common.v1 import Payload
from temporalio.common import RawValue

from pausegate.interpreter.messages import Event
from pausegate.interpreter.state import Changes
from pausegate.interpreter.values import encode

WORKFLOW = "PausegateRun"
EVENT_SIGNAL = "pausegate.event"
CHECKPOINT = "pausegate.checkpoint"
OPEN_APPROVAL = "pausegate.open_approval"
DISPATCH = "pausegate.dispatch"
TICK_WORKFLOW = "PausegateTick"
FIRE_DUE = "pausegate.fire_due"
CALL_WORKFLOW = "PausegateCall"
CALL_ENDED = "pausegate.call_ended"
REQUEST_WORKFLOW = "PausegateRequest"
RUN_ENDED_SIGNAL = "pausegate.run_ended"
START_REQUESTED = "pausegate.start_requested"
READ_OUTCOME = "pausegate.read_outcome"
CANCEL_REQUESTED = "pausegate.cancel_requested"

# How long a dispatch waits for a team's activity or workflow before it pauses.
WATCH_SECONDS = 5
SEARCH_ATTRIBUTES = ("PausegateFlow", "PausegateNode", "PausegateWaitingFor")

# Names the run on a payload that may move to SQL when it is large.
RUN_METADATA = "pausegate-run"

# An absent `Raw`. It is left out of the JSON only as this very object.
NOTHING = Raw()


class StartTimer(Struct, frozen=True, tag="timer"):
    id: str
    seconds: float


class RunLocal(Struct, frozen=True, tag="local"):
    """A short activity, run before the next checkpoint. It takes a row's id and may return an event."""

    id: str
    activity: str


class RunRemote(Struct, frozen=True, tag="remote"):
    """A regular activity, retried until it returns. It takes a row's id and may return an event."""

    id: str
    activity: str
    seconds: float


Command = StartTimer | RunLocal | RunRemote

# again: checkpoint at once. wait: until something is heard. breathe: end this workflow task first.
# roll_over, finish: let activities drain, then continue as new, or return.
Then = Literal["again", "wait", "breathe", "roll_over", "finish"]


class Turn(Struct, frozen=True, omit_defaults=True):
    """The checkpoint's answer. With `flow`, `changes` is the whole state and replaces the workflow's."""

    then: Then
    heard: int
    flow: Raw = NOTHING
    changes: Changes | None = None
    events: list[Raw] = []
    commands: list[Command] = []
    stop_timers: list[str] = []
    number: int = 0
    # For Temporal's UI.
    details: str = ""
    attributes: dict[str, list[str]] = {}


class TimerFired(Struct, frozen=True, tag="timer"):
    timer_id: str


class RawSignal(Struct, frozen=True, tag="signal"):
    """A signal that came straight from Temporal. Its id is the same on every replay."""

    id: str
    name: str
    body: bytes


class CancelRequested(Struct, frozen=True, tag="cancel"):
    pass


Claim = TimerFired | RawSignal | CancelRequested


class TurnRequest(Struct, frozen=True, kw_only=True, omit_defaults=True):
    head: str
    # Of the last turn that it followed. A database that knows fewer has been restored.
    number: int = 0
    heard: int
    events: list[Event]
    # Read only once its events have proved true: forged ones can make it anything.
    proposal: Raw = NOTHING
    delivered: list[str]
    claims: list[Claim]
    timers: list[str]
    activities: list[str]
    bytes_since_breath: int
    history_is_long: bool


def next_head(head: str, record: bytes) -> str:
    """Both sides hash each recorded turn into a chain. Equal heads mean equal flow and state."""
    return hashlib.sha256(head.encode() + record).hexdigest()


def as_payload(value: Any, run_id: str | None = None) -> RawValue:
    """Plain JSON that skips the payload converter, which would turn exact numbers into floats."""
    metadata = {"encoding": b"json/plain"} | ({RUN_METADATA: run_id.encode()} if run_id else {})
    return RawValue(Payload(metadata=metadata, data=encode(value)))
