"""What passes between the interpreter and the world: events in, effects out.

An effect's id comes from the run, the node and its visit. Asking for the same id again, as any retry
does, repeats nothing that has succeeded: the stored outcome comes back instead.
"""

from datetime import datetime
from enum import StrEnum
from typing import ClassVar, Literal
from urllib.parse import parse_qsl

from msgspec import Struct

from pausegate.interpreter.failures import FailureKind
from pausegate.interpreter.values import Json, JsonObject, decode

READS = ("GET", "HEAD")


class EventKind(StrEnum):
    START = "start"
    RETRY = "retry"  # go on from where the run ended; its data is the start event's
    RESUME = "resume"
    TIMER = "timer"
    DECISION = "decision"
    RESULT = "result"
    FAILURE = "failure"
    CANCEL = "cancel"
    REPORT = "report"  # for the team's workflow that waits for the run's end
    WAKE = "wake"  # it answers nothing: the checkpoint has a new command


class Event(Struct, frozen=True, omit_defaults=True):
    """One inbox row. `target` is the id of the effect that it answers."""

    id: str
    kind: EventKind
    target: str = ""
    data: JsonObject = {}
    replayed: bool = False


class PauseKind(StrEnum):
    TIMER = "timer"
    SIGNAL = "signal"
    SCREEN = "screen"
    APPROVAL = "approval"
    REVISION = "revision"
    UNKNOWN_OUTCOME = "unknown_outcome"
    CUSTOM = "custom"
    HELD = "held"
    BACKOFF = "backoff"
    TIME_LIMIT = "time_limit"


# The run's own timers: no caller sees them or ends them.
ALARMS = (PauseKind.BACKOFF, PauseKind.TIME_LIMIT)


class OpenPause(Struct, frozen=True, tag="pause", omit_defaults=True):
    id: str
    node_id: str
    node_type: str
    kind: PauseKind
    signal: str | None = None
    due_at: datetime | None = None
    detail: JsonObject = {}


class HttpRequest(Struct, frozen=True, tag="http"):
    """A rendered request. With a `connection`, the URL may be a path."""

    method: str
    url: str
    headers: dict[str, str]
    body: str | None
    timeout_ms: int
    durable: bool = False
    connection: str | None = None
    idempotency: JsonObject = {}
    amount: Json = None
    is_form: bool = False

    @property
    def is_write(self) -> bool:
        return self.method not in READS

    @property
    def sent_body(self) -> Json:
        if self.body is None:
            return None
        return dict(parse_qsl(self.body, keep_blank_values=True)) if self.is_form else decode(self.body)


class ScriptCall(Struct, frozen=True, tag="script"):
    function: str
    inputs: JsonObject
    timeout_ms: int

    @property
    def is_write(self) -> bool:
        return False


class TemporalCall(Struct, frozen=True, tag="temporal"):
    """`limit_ms` is the callee's own time limit."""

    kind: Literal["activity", "workflow"]
    name: str
    task_queue: str
    arguments: list[Json]
    limit_ms: int | None
    is_idempotent: bool = False
    id_path: str = "id"

    is_write: ClassVar[bool] = True
    timeout_ms: ClassVar[int] = 10_000


class RecordRead(Struct, frozen=True, tag="read"):
    """Of a record that lives in another system."""

    object_name: str
    record_id: str
    select: list[str] | None
    as_list: bool

    is_write: ClassVar[bool] = False
    timeout_ms: ClassVar[int] = 10_000


Request = HttpRequest | ScriptCall | TemporalCall | RecordRead


class Dispatch(Struct, frozen=True, tag="dispatch", omit_defaults=True):
    id: str
    node_id: str
    key: str
    request: Request
    # It is not what an approval that binds it has seen. This is what to show instead.
    unapproved: JsonObject | None = None


class Subject(Struct, frozen=True, omit_defaults=True):
    """The record that a run is about."""

    record: JsonObject
    object_name: str | None = None
    # What others have changed since the run began, which `record` includes, and how often.
    edits: JsonObject = {}
    revision: int = 0
    # What the parents have written to it, which `record` may lack.
    written: JsonObject = {}


class StartChild(Struct, frozen=True, tag="child", omit_defaults=True):
    """`id` is the child's run id, and `index` its item in a map."""

    id: str
    node_id: str
    flow_name: str
    params: JsonObject
    subject: Subject | None = None
    index: int | None = None
    is_approved: bool = False


class RecordCall(Struct, frozen=True, tag="record", omit_defaults=True):
    id: str
    node_id: str
    action: Literal["get", "create", "update", "delete"]
    object_name: str
    where: JsonObject = {}
    fields: JsonObject = {}
    select: list[str] | None = None
    limit: int = 1
    multi: bool = False


class Notify(Struct, frozen=True, tag="notify"):
    id: str
    node_id: str
    notice: JsonObject


class Close(Struct, frozen=True, tag="close"):
    """Withdraws an earlier effect."""

    id: str


Ask = OpenPause | Dispatch | StartChild | RecordCall | Notify
Effect = Ask | Close


def drains(ask: Ask) -> bool:
    """Whether its answer is still awaited once it is withdrawn, because it may be writing outside."""
    return isinstance(ask, StartChild) or (isinstance(ask, Dispatch) and ask.request.is_write)


class Ending(Struct, frozen=True, omit_defaults=True):
    """How a run ends. `message` is the flow's own success or error message."""

    status: Literal["completed", "failed", "refused", "cancelled"]
    output: JsonObject | None = None
    error: str | None = None
    message: str | None = None
    cause: FailureKind | None = None
    failed_effect: str = ""
    was_approved: bool = False
    was_answered: bool = False
    written: JsonObject = {}
    # Cancelled because its parent has no more use for it, and not by an operator.
    by_parent: bool = False
