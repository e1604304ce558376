"""Whether a run can change from one revision of its flow to another without meeting fewer approvals.

A gate is a node at which an approval can lie. The way to a gate is all that can happen before it, or
without its approval. That has to stay as it is, but for steps that decide nothing and send nothing.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from pausegate.interpreter.flow import Flow
from pausegate.interpreter.graph import Edge, Node
from pausegate.interpreter.nodes import Approval
from pausegate.interpreter.values import Json, JsonObject

_CHANGE_NOTHING = ("start", "notify", "end")
# These set variables, which matters only where a condition may then choose the route.
_SET_VARIABLES = ("assignment", "wait", "screen", "get_record", "http", "connector_action")
_ASK_NOTHING = ("start", "assignment", "decision", "end")
_WRITE = ("create_record", "update_record", "delete_record", "subflow", "map")


class Link(NamedTuple):
    target: str
    # None where it leads into one of a block's regions.
    edge: Edge | None = None

    @property
    def goes_back(self) -> bool:
        return self.edge is not None and self.edge.type == "back"


@dataclass(frozen=True)
class Graph:
    flow: Flow

    @cached_property
    def links(self) -> dict[str, list[Link]]:
        return {
            name: [
                *(Link(region.entry) for region in node.regions()),
                *(Link(edge.target, edge) for edge in self.flow.edges_from[name]),
            ]
            for name, node in self.flow.nodes_by_id.items()
        }

    @cached_property
    def places(self) -> dict[str, tuple[str, int]]:
        """For each node inside a block: that block, and which of its regions."""
        return {
            inner.id: (node.id, index)
            for node in self.flow.nodes_by_id.values()
            for index, region in enumerate(node.regions())
            for inner in region.nodes
        }

    @cached_property
    def gates(self) -> list[str]:
        return [name for name, node in self.flow.nodes_by_id.items() if node.may_need_approval]

    def blocks_around(self, name: str) -> list[str]:
        place = self.places.get(name)
        return [place[0], *self.blocks_around(place[0])] if place else []

    def without(self, gate: str | None, name: str) -> list[Link]:
        """The links from a node that can be taken while the gate has not approved."""
        if gate is None or not (
            name == gate or (name in self.blocks_around(gate) and self._stops_its_blocks(gate))
        ):
            return self.links[name]
        return [
            link
            for link in self.links[name]
            if not (link.edge and _follows_success(self.flow.nodes_by_id[name], link.edge))
        ]

    def _stops_its_blocks(self, gate: str) -> bool:
        """Whether the blocks around it can end well only with its approval."""
        blocks = self.blocks_around(gate)
        return not (
            self.ways_out(gate)
            or any(self.flow.nodes_by_id[name].type == "try_catch" for name in blocks)
            or any(edge.type == "fault" for name in blocks for edge in self.flow.edges_from[name])
        )

    def ways_out(self, gate: str) -> list[Link]:
        """On which a run goes on without its approval, and does not come back."""
        return [link for link in self.without(gate, gate) if link.edge and link.edge.label != "revise"]

    def ahead(
        self, starts: Iterable[str], without: str | None = None, *, by_back_edges: bool = True
    ) -> set[str]:
        found, unvisited = set(), list(starts)
        while unvisited:
            if (name := unvisited.pop()) not in found:
                found.add(name)
                unvisited += [
                    link.target for link in self.without(without, name) if by_back_edges or not link.goes_back
                ]
        return found

    def before(self, targets: Iterable[str], *, by_back_edges: bool = True) -> set[str]:
        """The nodes that can run before one of the targets, with the whole of any block among them."""
        sources: dict[str, list[str]] = {name: [] for name in self.links}
        for name, links in self.links.items():
            for link in links:
                if by_back_edges or not link.goes_back:
                    inner = (
                        [each for each in self.places if name in self.blocks_around(each)]
                        if link.edge and self.flow.nodes_by_id[name].regions()
                        else []
                    )
                    sources[link.target] += [name, *inner]
        found, unvisited = set(), [source for target in targets for source in sources[target]]
        while unvisited:
            if (name := unvisited.pop()) not in found:
                found.add(name)
                unvisited += sources[name]
        return found


@dataclass(frozen=True)
class Standing:
    """Where a run is in the old revision."""

    # The nodes that it is at, and those that it is about to enter.
    at: Collection[str]
    visited: Collection[str]
    # The gates that have let it pass.
    passed: Collection[str]
    # With the edges that it has yet to follow.
    entering: Collection[str]
    # The blocks that it is in.
    blocks: Collection[str]

    def goes_on_from(
        self, graph: Graph, without: str | None = None, *, only_this_pass: bool = False
    ) -> list[str]:
        """A loop or a try block may run its regions again."""
        return [
            *self.entering,
            *(
                link.target
                for block in self.blocks
                for link in graph.without(without, block)
                if link.edge or not (only_this_pass or graph.flow.nodes_by_id[block].type == "parallel")
            ),
        ]

    def ahead(self, graph: Graph, *, only_this_pass: bool = False) -> set[str]:
        return graph.ahead(
            self.goes_on_from(graph, only_this_pass=only_this_pass), by_back_edges=not only_this_pass
        )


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

        writes = {name for name in then.visited if _acts(self.old.flow.nodes_by_id[name])}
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

    def _changes_to(
        self, gate: str, old_starts: Collection[str], new_starts: Collection[str]
    ) -> Iterator[str]:
        if gate not in self.kept:
            yield f"'{gate}' is gone; if it has another id now, map it"
            return
        names = {name: self.kept.get(name, f"(gone) {name}") for name in self.old.links}
        before = _Way(self.old, gate, old_starts, self.old.gates, names).shape()
        after = _Way(self.new, self.kept[gate], new_starts, self.kept.values(), {}).shape()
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

    def shape(self) -> JsonObject:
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
                shape[f"'{self.names.get(name, name)}'"] = [behaviour(flow.nodes_by_id[name]), links]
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


def _follows_success(node: Node, edge: Edge) -> bool:
    return edge.type != "fault" and (node.type != "approval" or edge.label in (None, "", "approve"))


def _is_plain(node: Node, edge: Edge) -> bool:
    is_timeout = node.type == "wait" and edge.label == "timeout"
    return (
        edge.type == "default" and edge.condition is None and not is_timeout and _follows_success(node, edge)
    )


def _acts(node: Node) -> bool:
    return (
        node.writes_outside
        or node.type in _WRITE
        or any(_acts(inner) for region in node.regions() for inner in region.nodes)
    )
