from collections.abc import Iterator, Sequence
from typing import Literal

from pydantic import Field

from pausegate.interpreter.faults import Fault
from pausegate.interpreter.fields import Cel
from pausegate.interpreter.graph import Done, Edge, Node
from pausegate.interpreter.schema import Name, Strict, suggest
from pausegate.interpreter.visit import Visit


class Branch(Strict):
    label: Name
    expression: Cel

    advice = {"condition": "write 'expression'"}


class DecisionConfig(Strict):
    conditions: list[Branch] = Field(default_factory=list)

    advice = {"condition": "it would gate nothing; put it on an edge, or write 'conditions'"}


class Decision(Node):
    """Takes the edges labelled like its first true condition. With no conditions, its edges decide."""

    type: Literal["decision"]
    config: DecisionConfig = Field(default_factory=DecisionConfig)

    def enter(self, visit: Visit) -> Done:
        if not self.config.conditions:
            return Done()
        conditions = self.config.conditions
        label = next((branch.label for branch in conditions if visit.run.test(branch.expression)), "default")
        chosen = visit.labelled(label) or [edge for edge in visit.edges() if edge.is_default]
        visit.run.pass_over(edge for edge in visit.edges() if edge not in chosen)
        return Done(edges=chosen)

    def faults(self, edges: Sequence[Edge]) -> Iterator[Fault]:
        labels = {edge.label for edge in edges if edge.label}
        if any(edge.is_default for edge in edges):
            labels.add("default")
        for index, branch in enumerate(self.config.conditions):
            if branch.label not in labels:
                advice = suggest(branch.label, labels) if labels else "label the edge that it should take"
                message = f"no edge from this node is labelled '{branch.label}'; {advice}"
                yield Fault(("config", "conditions", index, "label"), message)
