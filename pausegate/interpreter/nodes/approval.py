from collections.abc import Iterator, Sequence
from typing import Annotated, Literal

from pydantic import Field

from pausegate.interpreter.expressions import is_constant
from pausegate.interpreter.failures import Refusal
from pausegate.interpreter.graph import Authority, Done, Edge, Node
from pausegate.interpreter.messages import Ask, Event, PauseKind
from pausegate.interpreter.nodes.loop import Loop
from pausegate.interpreter.schema import Fault, Name, Strict, suggest
from pausegate.interpreter.values import fingerprint
from pausegate.interpreter.visit import Visit

LABELS = ("approve", "reject")


class Approver(Strict):
    type: Literal["user", "position"]
    value: Name


class ApprovalConfig(Strict):
    approvers: Annotated[list[Approver], Field(min_length=1, max_length=100)]
    behavior: Literal["first_response", "unanimous"] = "first_response"
    exclude_submitter: bool = True
    lock_record: bool = True


class Approval(Node):
    """Pauses until the approvals service has audited a decision."""

    type: Literal["approval"]
    config: ApprovalConfig

    # Any other caller could move the run on with no decision on record.
    resumed_by = Authority.SERVICE
    may_need_approval = True

    def enter(self, visit: Visit) -> None:
        run = visit.run
        items = [
            block.node.config.iterator_variable for block in visit.blocks() if isinstance(block.node, Loop)
        ]
        inputs = {name: run.variables[name] for name in [*run.progress.outside, *items]}
        detail = {"inputs": inputs, "object": run.origin.object_name, "record": run.variables.get("$record")}
        pause_id = visit.pause(PauseKind.APPROVAL, detail=detail, about=fingerprint(inputs))
        run.pin()
        run.progress.under_review[pause_id] = visit.memory["names"] = run.from_outside()

    def wake(self, visit: Visit, asked: Ask, event: Event) -> Done:
        if event.data["decision"] == "approve":
            visit.run.approve(visit.memory["names"])
            return Done(event.data, visit.labelled("approve") or visit.labelled(None))
        if rejected := visit.labelled("reject"):
            return Done(event.data, rejected)
        raise Refusal(f"Rejected at '{self.label}'")

    def faults(self, edges: Sequence[Edge]) -> Iterator[Fault]:
        if self.timeout_ms is not None:
            yield Fault(("timeoutMs",), "an approval waits until it is decided")
        for index, approver in enumerate(self.config.approvers):
            if not is_constant(approver.value):
                message = "is not a template: a run's inputs do not choose who approves them"
                yield Fault(("config", "approvers", index, "value"), message)
        for edge in edges:
            if edge.label and edge.label not in LABELS:
                advice = suggest(edge.label, LABELS)
                yield Fault((), f"no decision follows edge '{edge.id}', labelled '{edge.label}'; {advice}")
