"""Which nodes of a flow can run before and after which, with or without a gate's approval.

A gate is a node at which an approval can lie.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from pausegate.interpreter.flow import Flow
from pausegate.interpreter.graph import Edge, Node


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
            if not (link.edge and follows_success(self.flow.nodes_by_id[name], link.edge))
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

        def sources(name: str) -> list[str]:
            return [source for source, goes_back in self._sources[name] if by_back_edges or not goes_back]

        found, unvisited = set(), [source for target in targets for source in sources(target)]
        while unvisited:
            if (name := unvisited.pop()) not in found:
                found.add(name)
                unvisited += sources(name)
        return found

    @cached_property
    def _sources(self) -> dict[str, list[tuple[str, bool]]]:
        """For each node, those that can run just before it, and whether that takes a back edge."""
        inside = defaultdict(list)
        for name in self.places:
            for block in self.blocks_around(name):
                inside[block].append(name)
        sources: dict[str, list[tuple[str, bool]]] = {name: [] for name in self.links}
        for name, links in self.links.items():
            for link in links:
                sources[link.target] += [
                    (each, link.goes_back) for each in (name, *(inside[name] if link.edge else ()))
                ]
        return sources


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


def follows_success(node: Node, edge: Edge) -> bool:
    return edge.type != "fault" and (node.type != "approval" or edge.label in (None, "", "approve"))
