"""Checks a flow before it is stored, and reports every fault with its path."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import reduce
from graphlib import CycleError, TopologicalSorter
from operator import getitem
from typing import Any, cast

from pydantic import ValidationError

from pausegate.interpreter.faults import Fault, repeats
from pausegate.interpreter.flow import Flow
from pausegate.interpreter.graph import MAX_EDGES, MAX_NESTING, MAX_NODES, NODE_TYPES, Edge, Node, read_node
from pausegate.interpreter.routing import success_edges
from pausegate.interpreter.schema import AUTHORING, fault_of, suggest
from pausegate.interpreter.values import Json, JsonObject, Path


class InvalidFlowError(Exception):
    def __init__(self, faults: list[Fault]) -> None:
        super().__init__("; ".join(f"{fault.field}: {fault.message}" for fault in faults))
        self.faults = faults


def validate_flow(data: Json) -> Flow:
    """The flow, or `InvalidFlowError`. Graph faults are found even where the schema has some too."""
    graph_faults = list(_flow_faults(data)) if isinstance(data, dict) else []
    try:
        flow = Flow.model_validate(data, context=AUTHORING)
    except ValidationError as error:
        raise InvalidFlowError([*map(fault_of, error.errors()), *graph_faults]) from None
    start = None if graph_faults else flow.start.config
    if start and flow.type == "schedule" and not start.timetable:
        graph_faults.append(Fault(("type",), "nothing would start it: give the start node a 'schedule'"))
    if graph_faults:
        raise InvalidFlowError(graph_faults)
    return flow


def _objects(data: JsonObject, key: str, limit: int) -> dict[int, JsonObject]:
    items = data.get(key)
    if not isinstance(items, list) or len(items) > limit:
        return {}
    return {index: item for index, item in enumerate(items) if isinstance(item, dict)}


def _graphs(graph: JsonObject, path: Path = ()) -> Iterator[tuple[Path, JsonObject]]:
    """The flow and each region in it, however faulty their surroundings."""
    yield path, graph
    for index, node in _objects(graph, "nodes", MAX_NODES).items():
        kind, config = NODE_TYPES.get(str(node.get("type")), Node), node.get("config")
        for inner in kind.region_paths(config) if isinstance(config, dict) else ():
            region: Json = reduce(getitem, inner, cast(Any, config))
            if isinstance(region, dict):
                yield from _graphs(region, (*path, "nodes", index, "config", *inner))


def _flow_faults(flow: JsonObject) -> Iterator[Fault]:
    graphs = list(_graphs(flow))
    nodes = {
        (*path, "nodes", index): node
        for path, graph in graphs
        for index, node in _objects(graph, "nodes", MAX_NODES).items()
    }
    if len(nodes) > MAX_NODES:
        raise InvalidFlowError([Fault(("nodes",), f"a flow may have at most {MAX_NODES} nodes in all")])
    for path, _ in graphs:
        if path.count("config") > MAX_NESTING:
            raise InvalidFlowError([Fault(path, f"regions may be nested at most {MAX_NESTING} deep")])

    variables = _objects(flow, "variables", MAX_NODES)
    yield from _repeats({("variables", index): variable for index, variable in variables.items()}, "name")
    yield from _repeats(nodes, "id")
    starts = sorted((path for path, node in nodes.items() if node.get("type") == "start"), key=len)
    if not starts and (nodes or flow.get("nodes") == []):
        yield Fault(("nodes",), "a flow needs a node of type 'start'")
    for path in starts:
        if path != starts[0] or len(path) > 2:
            yield Fault((*path, "type"), "a flow has one start node, and a region has none")
    anywhere = {str(node.get("id")): str(node.get("type")) for node in nodes.values()}
    for path, graph in graphs:
        yield from (fault.below(*path) for fault in _graph_faults(graph, anywhere, is_region=bool(path)))


def _repeats(items: dict[Path, JsonObject], key: str) -> Iterator[Fault]:
    return repeats(((*path, key), item.get(key)) for path, item in items.items())


def _graph_faults(graph: JsonObject, anywhere: dict[str, str], is_region: bool) -> Iterator[Fault]:
    nodes, edges = _objects(graph, "nodes", MAX_NODES), _objects(graph, "edges", MAX_EDGES)
    yield from _repeats({("edges", index): edge for index, edge in edges.items()}, "id")
    types = {node["id"]: node.get("type") for node in nodes.values() if isinstance(node.get("id"), str)}
    outgoing: dict[str, list[Edge]] = defaultdict(list)
    for index, data in edges.items():
        edge = _outline(data)
        if edge and types:
            yield from (
                fault.below("edges", index) for fault in _edge_faults(edge, types, outgoing[edge.source])
            )
            outgoing[edge.source].append(edge)
    yield from _cycle_faults(outgoing)
    if is_region and types:
        yield from _region_faults(types, outgoing)
    read: dict[int, Node] = {}
    for index, data in nodes.items():
        with suppress(ValidationError):  # the schema reports it
            read[index] = read_node(data)
    beside = {node.id: node for node in read.values()}
    for index, node in read.items():
        leaving = success_edges(outgoing[node.id])
        for fault in (*node.faults(leaving), *node.placement_faults(leaving, beside, anywhere)):
            yield fault.below("nodes", index)


def _region_faults(types: dict[str, Any], outgoing: dict[str, list[Edge]]) -> Iterator[Fault]:
    forward = [edge for edges in outgoing.values() for edge in edges if edge.type != "back"]
    entered, left = {edge.target for edge in forward}, {edge.source for edge in forward}
    entries = [node_id for node_id in types if node_id not in entered]
    # An end node says in so many words that its path stops there.
    exits = [node_id for node_id in types if node_id not in left and types[node_id] != "end"]
    if len(entries) > 1:
        yield Fault((), f"a region has one entry, but no edge leads to any of: {', '.join(entries)}")
    if len(exits) > 1:
        yield Fault((), f"a region has one exit, but no edge leaves any of: {', '.join(exits)}")


def _outline(data: JsonObject) -> Edge | None:
    """The edge without its unknown keys, so that one typo does not hide or invent other faults."""
    known = {field.alias or name for name, field in Edge.model_fields.items()}
    try:
        return Edge.model_validate({"id": "?"} | {key: data[key] for key in known & data.keys()})
    except ValidationError:
        return None


def _edge_faults(edge: Edge, types: dict[str, Any], earlier: list[Edge]) -> Iterator[Fault]:
    for end, node_id in (("source", edge.source), ("target", edge.target)):
        if node_id not in types:
            yield Fault((end,), f"there is no node '{node_id}'; {suggest(node_id, types)}")
    if types.get(edge.source) == "end":
        yield Fault(("source",), "no edge can leave an end node")
    if edge.is_default and edge.condition is not None:
        yield Fault(("isDefault",), "a default edge is the one taken when no condition is true; drop one")
    if edge.type == "fault" and (edge.condition is not None or edge.is_default):
        yield Fault(("type",), "a fault edge is always followed on failure; lead it to a decision instead")
    if edge.type == "fault" and any(other.type == "fault" for other in earlier):
        yield Fault(("type",), f"'{edge.source}' already has a fault edge")


def _cycle_faults(outgoing: dict[str, list[Edge]]) -> Iterator[Fault]:
    forward = {
        source: [edge.target for edge in edges if edge.type != "back"] for source, edges in outgoing.items()
    }
    try:
        TopologicalSorter(forward).prepare()
    except CycleError as error:
        cycle = " → ".join(reversed(error.args[1]))
        yield Fault(("edges",), f"{cycle} is a cycle; give the edge that closes it the type 'back'")
