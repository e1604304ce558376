from collections.abc import Iterator, Sequence
from typing import Literal

from pydantic import Field

from pausegate.interpreter.failures import GuardFailure
from pausegate.interpreter.faults import Fault
from pausegate.interpreter.graph import Authority, Edge, Node
from pausegate.interpreter.messages import PauseKind
from pausegate.interpreter.schema import Strict
from pausegate.interpreter.visit import Visit


class ApprovalRevise(Node):
    """Holds a run that was sent back, until its submitter resubmits."""

    type: Literal["approval_revise"]
    config: Strict = Field(default_factory=Strict)

    resumed_by = Authority.SERVICE

    def enter(self, visit: Visit) -> None:
        if not (request_id := visit.run.progress.returned.get(self.id)):
            raise GuardFailure("only an approval's 'revise' edge can lead here")
        visit.pause(PauseKind.REVISION, detail={"requestId": request_id}, about=request_id)

    def faults(self, edges: Sequence[Edge]) -> Iterator[Fault]:
        if self.timeout_ms is not None:
            yield Fault(("timeoutMs",), "rework waits until it is resubmitted or recalled")
        if not edges or any(edge.label not in (None, "resubmit") for edge in edges):
            yield Fault((), "needs an edge labelled 'resubmit', and no other label")
