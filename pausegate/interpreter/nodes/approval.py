from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Literal

import msgspec

from pausegate.interpreter.failures import Refusal
from pausegate.interpreter.faults import Fault
from pausegate.interpreter.graph import Authority, Done, Edge, Node
from pausegate.interpreter.messages import Ask, Event, PauseKind
from pausegate.interpreter.nodes.approval_config import ApprovalConfig
from pausegate.interpreter.nodes.snapshots import take_snapshot
from pausegate.interpreter.schema import suggest
from pausegate.interpreter.state import Bound
from pausegate.interpreter.visit import Visit

# The labels that each decision looks for, in order. Only an approval follows an unlabelled edge.
EDGES_AFTER: dict[str, tuple[str | None, ...]] = {
    "approve": ("approve", None),
    "reject": ("reject",),
    "recall": ("reject",),
    "revise": ("revise",),
    "expired": ("expired", "reject"),
}
LABELS = ("approve", "reject", "revise", "expired")
_SAID = {"recall": "Recalled", "expired": "Expired"}


class Approval(Node):
    """Pauses until the approvals service has audited a decision."""

    type: Literal["approval"]
    config: ApprovalConfig

    # Any other caller could move the run on with no decision on record.
    resumed_by = Authority.SERVICE
    may_need_approval = True

    def enter(self, visit: Visit) -> None:
        run, snapshot = visit.run, take_snapshot(visit, self.config)
        detail = snapshot.shown | {"region": run.region(visit.at.region).path}
        visit.pause(PauseKind.APPROVAL, detail=detail, about=snapshot.fingerprint)
        visit.put_under_review()
        visit.memory["bound"] = msgspec.to_builtins(snapshot.bound)

    def wake(self, visit: Visit, asked: Ask, event: Event) -> Done:
        decision, progress = event.data["decision"], visit.run.progress
        edges = next(filter(None, map(visit.labelled, EDGES_AFTER[decision])), [])
        if decision == "approve":
            visit.run.approve(progress.under_review[visit.at.id])
            for node_id, request in visit.memory["bound"].items():
                progress.bound.setdefault(node_id, {})[self.id] = Bound(**request)
        elif not edges:
            raise Refusal(f"{_SAID.get(decision, 'Rejected')} at '{self.label}'")
        if decision == "revise":
            progress.returned |= {edge.target: event.data["requestId"] for edge in edges}
        # An earlier round's outputs must not pass for this one's.
        keys = ["autoApproved", "autoRejected", *(output.key for output in self.config.decision_outputs)]
        earlier = {key: None for key in keys if f"{self.id}.{key}" in visit.run.variables}
        return Done(earlier | event.data, edges)

    def faults(self, edges: Sequence[Edge]) -> Iterator[Fault]:
        if self.timeout_ms is not None:
            yield Fault(("timeoutMs",), "does not limit an approval; write 'expiresAfter' or 'escalation'")
        yield from (fault.below("config") for fault in self.config.faults())
        for edge in edges:
            if edge.label and edge.label not in LABELS:
                advice = suggest(edge.label, LABELS)
                yield Fault((), f"no decision follows edge '{edge.id}', labelled '{edge.label}'; {advice}")
            if edge.label == "expired" and not self.config.expires_after:
                yield Fault(
                    ("config", "expiresAfter"), "is required for an edge labelled 'expired'", "required"
                )

    def placement_faults(
        self, edges: Sequence[Edge], beside: Mapping[str, Node], anywhere: Mapping[str, str]
    ) -> Iterator[Fault]:
        for edge in edges:
            if edge.label == "revise" and anywhere.get(edge.target) != "approval_revise":
                yield Fault((), f"edge '{edge.id}', labelled 'revise', must lead to an approval_revise node")
        for key, kind, known in (
            (
                "distinctFrom",
                "approval",
                {name for name in anywhere if anywhere[name] == "approval"} - {self.id},
            ),
            ("binds", "outside write", set(_writes_run_once(beside.values()))),
        ):
            for index, name in enumerate(self.config.as_json()[key]):
                if name not in known:
                    yield Fault(
                        ("config", key, index),
                        f"'{name}' is no {kind} that this node can name; {suggest(name, known)}",
                    )


def _writes_run_once(nodes: Iterable[Node]) -> Iterator[str]:
    """One request cannot stand for every pass through a loop."""
    for node in nodes:
        if node.writes_outside:
            yield node.id
        elif node.type != "loop":
            yield from _writes_run_once(inner for region in node.regions() for inner in region.nodes)
