"""Checks a flow before it is stored, and reports every fault with its path."""

from collections import defaultdict
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from typing import Any

from pydantic import ValidationError

from pausegate.interpreter.flow import Flow
from pausegate.interpreter.graph import MAX_EDGES, MAX_NODES, NODE_TYPES, Edge
from pausegate.interpreter.routing import success_edges
from pausegate.interpreter.schema import AUTHORING, Fault, fault_of, suggest
from pausegate.interpreter.values import Json, JsonObject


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
    if graph_faults:
        raise InvalidFlowError(graph_faults)
    return flow


def _objects(data: JsonObject, key: str, limit: int) -> dict[int, JsonObject]:
    items = data.get(key)
    if not isinstance(items, list) or len(items) > limit:
        return {}
    return {index: item for index, item in enumerate(items) if isinstance(item, dict)}


def _flow_faults(flow: JsonObject) -> Iterator[Fault]:
    variables = _objects(flow, "variables", MAX_NODES)
    yield from _repeats(variables, "variables", "name")
    nodes = _objects(flow, "nodes", MAX_NODES)
    starts = [index for index, node in nodes.items() if node.get("type") == "start"]
    if not starts and (nodes or flow.get("nodes") == []):
        yield Fault(("nodes",), "a flow needs a node of type 'start'")
    for index in starts[1:]:
        yield Fault(("nodes", index, "type"), "a flow has only one start node")
    yield from _graph_faults(flow)


def _repeats(items: dict[int, JsonObject], collection: str, key: str) -> Iterator[Fault]:
    seen = set()
    for index, item in items.items():
        if isinstance(value := item.get(key), str):
            if value in seen:
                yield Fault((collection, index, key), f"'{value}' is used more than once")
            seen.add(value)


def _graph_faults(graph: JsonObject) -> Iterator[Fault]:
    nodes, edges = _objects(graph, "nodes", MAX_NODES), _objects(graph, "edges", MAX_EDGES)
    yield from _repeats(nodes, "nodes", "id")
    yield from _repeats(edges, "edges", "id")
    types = {node["id"]: node.get("type") for node in nodes.values() if isinstance(node.get("id"), str)}
    outgoing: dict[str, list[Edge]] = defaultdict(list)
    for index, data in edges.items():
        edge = _outline(data)
        if edge and types:
            outgoing[edge.source].append(edge)
            yield from (fault.below("edges", index) for fault in _edge_faults(edge, types))
    yield from _cycle_faults(outgoing)
    for index, data in nodes.items():
        try:
            node = NODE_TYPES[data["type"]].model_validate(data)
        except (KeyError, TypeError, ValidationError):
            continue  # the schema reports it
        yield from (fault.below("nodes", index) for fault in node.faults(success_edges(outgoing[node.id])))


def _outline(data: JsonObject) -> Edge | None:
    """The edge without its unknown keys, so that one typo does not hide or invent other faults."""
    known = {field.alias or name for name, field in Edge.model_fields.items()}
    try:
        return Edge.model_validate({"id": "?"} | {key: data[key] for key in known & data.keys()})
    except ValidationError:
        return None


def _edge_faults(edge: Edge, types: dict[str, Any]) -> Iterator[Fault]:
    for end, node_id in (("source", edge.source), ("target", edge.target)):
        if node_id not in types:
            yield Fault((end,), f"there is no node '{node_id}'; {suggest(node_id, types)}")
    if types.get(edge.source) == "end":
        yield Fault(("source",), "no edge can leave an end node")
    if edge.is_default and edge.condition is not None:
        yield Fault(("isDefault",), "a default edge is the one taken when no condition is true; drop one")
    if edge.type == "fault":
        yield Fault(("type",), "fault edges are not supported")


def _cycle_faults(outgoing: dict[str, list[Edge]]) -> Iterator[Fault]:
    forward = {
        source: [edge.target for edge in edges if edge.type != "back"] for source, edges in outgoing.items()
    }
    try:
        TopologicalSorter(forward).prepare()
    except CycleError as error:
        cycle = " → ".join(reversed(error.args[1]))
        yield Fault(("edges",), f"{cycle} is a cycle; give the edge that closes it the type 'back'")
