"""What a dispatch may have to do next, outside any transaction."""

from dataclasses import dataclass, field
from datetime import datetime

from pausegate.connections.store import Stored
from pausegate.dispatch.plans import Plan
from pausegate.dispatch.sender import Access
from pausegate.interpreter.messages import RecordRead, ScriptCall, TemporalCall


@dataclass(frozen=True)
class Send:
    number: int
    request: Plan | ScriptCall | RecordRead
    deadline: datetime
    access: Access = field(default_factory=Access)
    stored: Stored | None = None


@dataclass(frozen=True)
class Look:
    after_attempt: int
    started_at: datetime
    plan: Plan
    access: Access
    stored: Stored | None


@dataclass(frozen=True)
class Attend:
    """Start an attempt at a team's activity or workflow, or go on waiting for it."""

    number: int
    call: TemporalCall
    workflow_id: str
    may_start: bool


@dataclass(frozen=True)
class Renew:
    stored: Stored


@dataclass(frozen=True)
class Reread:
    records: list[tuple[str, str]]


Work = Send | Look | Attend | Renew | Reread
