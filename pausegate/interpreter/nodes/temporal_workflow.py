from typing import Literal

from pausegate.interpreter.nodes.temporal_calls import Callee


class TemporalWorkflow(Callee):
    """Runs one of your own workflows, in any language, and waits for its result."""

    type: Literal["temporal_workflow"]

    kind = "workflow"
