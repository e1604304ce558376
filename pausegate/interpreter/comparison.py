"""Whether a run can change from one revision of its flow to another without meeting fewer approvals.

The way to a gate is all that can happen before it, or without its approval. That has to stay as it is,
but for steps that decide nothing and send nothing.
"""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from pausegate.interpreter.graph import Edge, Node
from pausegate.interpreter.nodes import Approval
from pausegate.interpreter.reach import Graph, Link, Standing, follows_success
from pausegate.interpreter.values import Json, JsonObject

_CHANGE_NOTHING = ("start", "notify", "end")
# These set variables, which matters only where a condition may then choose the route.
_SET_VARIABLES = ("assignment", "wait", "screen", "get_record", "http", "connector_action")
_ASK_NOTHING = ("start", "assignment", "decision", "end")


@dataclass(frozen=True)
class Comparison:
    old: Graph
    new: Graph
    # The new id of each old node that is kept.
    kept: Mapping[str, str]
    is_child: bool

    def problems(self, then: Standing, now: Standing) -> Iterator[str]:
        """`now` is `then` in the new revision's terms."""
        ahead, new_ahead = then.ahead(self.old), now.ahead(self.new)
        for gate in self.old.gates:
            if gate in ahead or gate in then.visited:
                is_open = gate in ahead or gate not in then.passed
                starts = then.goes_on_from(self.old, gate), now.goes_on_from(self.new, self.kept.get(gate))
                yield from self._changes_to(gate, *(starts if is_open else ((), ())))

        behind = self.new.before(now.at, by_back_edges=False)
        for gate in self.new.gates:
            is_missed = gate not in self.kept.values() and (gate in behind or gate not in new_ahead)
            unguarded = self.new.ahead([self.new.flow.start.id], without=gate)
            if is_missed or (gate not in now.passed and not unguarded.issuperset(now.at)):
                yield f"the run would be past '{gate}' without its approval"

        writes = {name for name in then.visited if self.old.flow.nodes_by_id[name].may_write}
        for only_this_pass in (True, False):
            coming = now.ahead(self.new, only_this_pass=only_this_pass)
            for name in sorted(writes - then.ahead(self.old, only_this_pass=only_this_pass)):
                if self.kept.get(name) in coming:
                    yield f"the run would come to '{name}' a second time"

        # After an edit of what it is about, such a run goes through its past again, on the new revision.
        if self.new.gates or self.is_child:
            past = {self.kept.get(name) for name in self.old.before(then.at, by_back_edges=False)}
            for name in sorted(behind - past - set(self.new.gates)):
                if self.new.flow.nodes_by_id[name].type not in _ASK_NOTHING:
                    yield f"'{name}' would lie behind the run without having run; if it was renamed, map it"
            for name in sorted(writes - self.kept.keys()):
                yield f"'{name}' has written, and is gone; if it has another id now, map it"

    @cached_property
    def _behaviours(self) -> list[dict[str, JsonObject]]:
        return [
            {name: behaviour(node) for name, node in graph.flow.nodes_by_id.items()}
            for graph in (self.old, self.new)
        ]

    def _changes_to(
        self, gate: str, old_starts: Collection[str], new_starts: Collection[str]
    ) -> Iterator[str]:
        if gate not in self.kept:
            yield f"'{gate}' is gone; if it has another id now, map it"
            return
        names = {name: self.kept.get(name, f"(gone) {name}") for name in self.old.links}
        before = _Way(self.old, gate, old_starts, self.old.gates, names).shape(self._behaviours[0])
        after = _Way(self.new, self.kept[gate], new_starts, self.kept.values(), {}).shape(self._behaviours[1])
        for part in sorted(before.keys() | after.keys()):
            if before.get(part) != after.get(part):
                yield f"'{gate}' or the way to it is not as it was: see {part.replace('(gone) ', '')}"
                return


@dataclass(frozen=True)
class _Way:
    graph: Graph
    gate: str
    starts: Collection[str]
    known_gates: Collection[str]
    names: Mapping[str, str]

    @cached_property
    def _nodes(self) -> set[str]:
        return {self.gate} | self.graph.before([self.gate]) | self.graph.ahead(self.starts, without=self.gate)

    @cached_property
    def _depends_on_values(self) -> bool:
        flow = self.graph.flow
        # Whoever called the flow may go by its outputs.
        if self.graph.ways_out(self.gate) and any(each.is_output for each in flow.variables):
            return True
        return any(
            _chooses(flow.nodes_by_id[name])
            or any(link.edge and link.edge.condition for link in self._links(name))
            for name in self._nodes
        )

    def shape(self, behaviours: Mapping[str, JsonObject]) -> JsonObject:
        flow = self.graph.flow
        shape: JsonObject = {
            "where the run is": sorted({str(self._landing(name)) for name in self.starts}),
            "the start": self._landing(flow.start.id),
        }
        if self._depends_on_values:
            shape["the variables"] = [
                (each.name, each.default_value, each.is_input) for each in flow.variables if each.has_default
            ]
        for name in self._nodes:
            if not self._is_inert(name):
                links = [
                    (self._landing(link.target), link.edge and _choice(link.edge))
                    for link in self._links(name)
                ]
                shape[f"'{self.names.get(name, name)}'"] = [behaviours[name], links]
        return shape

    def _links(self, name: str) -> list[Link]:
        return self.graph.without(self.gate, name)

    def _is_inert(self, name: str) -> bool:
        node, links = self.graph.flow.nodes_by_id[name], self._links(name)
        is_harmless = (
            (node.type in _CHANGE_NOTHING and node.as_json().get("config", {}).get("outcome") != "refused")
            or (node.type == "approval" and name not in self.known_gates)
            or (node.type in _SET_VARIABLES and not (node.writes_outside or self._depends_on_values))
        )
        return (
            is_harmless
            and len(links) <= 1
            and all(link.edge and _is_plain(node, link.edge) for link in links)
        )

    def _landing(self, name: str) -> str | None:
        """The first node from here on that counts."""
        while name in self._nodes and self._is_inert(name):
            if not (links := self._links(name)):
                return None
            name = links[0].target
        return self.names.get(name, name)


def behaviour(node: Node) -> JsonObject:
    """Its definition, without its names and without what its regions hold."""
    definition = {
        key: value for key, value in node.as_json().items() if key not in ("id", "label", "position")
    }
    for *path, last in list(node.region_paths(definition.get("config", {}))):
        holder: Json = definition["config"]
        for key in path:
            holder = holder[key]
        holder[last] = None
    definition.get("waitEventConfig", {}).pop("signalName", None)
    return definition


def _chooses(node: Node) -> bool:
    """Whether variables can decide here who is asked, or whether anybody is."""
    if isinstance(node, Approval):
        return any(
            each.type == "expression"
            for each in (*node.config.approvers, *(node.config.fallback_approvers or ()))
        )
    return node.type in ("decision", "loop", "map", "subflow")


def _choice(edge: Edge) -> Json:
    return [edge.type, edge.label, edge.condition, edge.is_default]


def _is_plain(node: Node, edge: Edge) -> bool:
    is_timeout = node.type == "wait" and edge.label == "timeout"
    return (
        edge.type == "default" and edge.condition is None and not is_timeout and follows_success(node, edge)
    )
