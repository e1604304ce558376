from typing import Literal

from pausegate.interpreter.nodes.calls import DEFAULT_TIMEOUT_MS
from pausegate.interpreter.nodes.temporal_calls import Callee


class TemporalActivity(Callee):
    """Calls one of your own activities, in any language."""

    type: Literal["temporal_activity"]

    kind = "activity"
    default_limit_ms = DEFAULT_TIMEOUT_MS
