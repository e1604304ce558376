"""What a node can see and do while it runs."""

import hashlib
from typing import TYPE_CHECKING

from pausegate.interpreter.expressions import render, render_text
from pausegate.interpreter.graph import Edge
from pausegate.interpreter.messages import Effect, OpenPause
from pausegate.interpreter.routing import answer_waiting_forks, success_edges
from pausegate.interpreter.state import At
from pausegate.interpreter.values import Json, encode

if TYPE_CHECKING:
    from pausegate.interpreter.draft import Draft


class Visit:
    def __init__(self, run: "Draft", at: At) -> None:
        self.run = run
        self.at = at
        self.node = run.flow.nodes_by_id[at.node]
        self.scope = run.scope
        self.memory = at.memory

    def digest(self, *parts: Json) -> str:
        """32 hex digits that depend only on the run, the node, its visit and `parts`."""
        place = [self.run.origin.run_id, self.run.region(self.at.region).path, self.at.node, self.at.visit]
        return hashlib.sha256(encode([*place, *parts])).hexdigest()[:32]

    def render(self, template: Json) -> Json:
        return render(template, self.scope)

    def text(self, template: Json) -> str:
        return render_text(template, self.scope)

    def assign(self, name: str, value: Json) -> None:
        self.run.bind(name, value)
        self.run.progress.computed.add(name)

    def edges(self) -> list[Edge]:
        return success_edges(self.run.flow.edges_from[self.at.node])

    def labelled(self, label: str | None) -> list[Edge]:
        return [edge for edge in self.edges() if (edge.label or None) == label]

    def ask(self, effect: Effect) -> None:
        """Have the world do something; the node is woken with the answer."""
        self.run.ask(self.at, effect)
        if isinstance(effect, OpenPause):
            answer_waiting_forks(self.run, self.at)
