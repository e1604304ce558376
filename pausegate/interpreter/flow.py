"""A flow definition, with the look-ups that running it needs."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property, lru_cache
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field

from pausegate.interpreter.dependence import Dependence, Passed
from pausegate.interpreter.fields import VariableName
from pausegate.interpreter.graph import Block, Edge, Edges, Node, Nodes
from pausegate.interpreter.nodes import Approval, Call, Decision, Map, Start, Subflow
from pausegate.interpreter.retry import ErrorHandling
from pausegate.interpreter.schema import MAX_NAME_LENGTH, Strict
from pausegate.interpreter.values import JsonObject, decode

# These would be read as part of a route, not as a flow.
RESERVED_NAMES = frozenset({"_runs", "_status", "actions", "hooks", "signals", "trigger"})


def _unreserved(name: str) -> str:
    if name in RESERVED_NAMES:
        raise ValueError(f"'{name}' is part of the API's own paths; choose another name")
    return name


FlowName = Annotated[
    str, Field(pattern=r"^[a-z_][a-z0-9_]*$", max_length=MAX_NAME_LENGTH), AfterValidator(_unreserved)
]


class Variable(Strict):
    name: VariableName
    type: str
    is_input: bool = False
    is_output: bool = False
    default_value: Any = None

    advice = {"default": "write 'defaultValue'"}

    @property
    def has_default(self) -> bool:
        return "default_value" in self.model_fields_set


class Flow(Strict):
    name: FlowName
    label: str
    type: Literal["autolaunched", "record_change", "schedule", "screen", "api"]
    description: str | None = None
    version: Annotated[int, Field(ge=0, le=2**31 - 1)] = 1
    status: Literal["draft", "active", "obsolete", "invalid"] = "draft"
    run_as: Literal["user", "system"] = "user"
    variables: Annotated[list[Variable], Field(max_length=1000)] = Field(default_factory=list)
    nodes: Nodes
    edges: Edges
    error_handling: ErrorHandling | None = None
    success_message: str | None = None
    error_message: str | None = None
    package_id: str | None = Field(None, alias="_packageId")

    advice = {
        "trigger": "the trigger goes in the start node's config",
        "schedule": "it goes in the start node's config",
        "requiredPermissions": "Pausegate has no permission sets; test `current_user` in the start condition",
        "steps": "write 'nodes' and 'edges'",
    }

    @cached_property
    def _graphs(self) -> "list[Flow | Block]":
        graphs: list[Flow | Block] = [self]
        for graph in graphs:
            graphs += [region for node in graph.nodes for region in node.regions()]
        return graphs

    @cached_property
    def nodes_by_id(self) -> dict[str, Node]:
        """Those inside regions too."""
        return {node.id: node for graph in self._graphs for node in graph.nodes}

    @cached_property
    def edges_from(self) -> dict[str, list[Edge]]:
        edges = defaultdict(list)
        for graph in self._graphs:
            for edge in graph.edges:
                edges[edge.source].append(edge)
        return {node_id: edges[node_id] for node_id in self.nodes_by_id}

    @cached_property
    def start(self) -> Start:
        return next(node for node in self.nodes if isinstance(node, Start))

    @property
    def starts_by_itself(self) -> bool:
        return self.type in ("record_change", "schedule") or self.start.config.starts_by_itself

    @cached_property
    def input_names(self) -> list[str]:
        return [variable.name for variable in self.variables if variable.is_input]

    @cached_property
    def may_need_approval(self) -> bool:
        return any(node.may_need_approval for node in self.nodes_by_id.values())

    @cached_property
    def has_children(self) -> bool:
        return any(isinstance(node, Subflow | Map) for node in self.nodes_by_id.values())

    def inputs_among(self, params: JsonObject) -> JsonObject:
        return {name: params[name] for name in self.input_names if name in params}

    @cached_property
    def approvals(self) -> dict[str, Approval]:
        return {node.id: node for node in self.nodes_by_id.values() if isinstance(node, Approval)}

    def hidden_names(self, of_family: Iterable[str], passed: Passed) -> list[str]:
        """The fields that its approvals or its run's family hide, and the variables computed from them."""
        fields = {*of_family, *(name for node in self.approvals.values() for name in node.config.hide_fields)}
        return sorted(fields | self.dependence.derived_from(fields, passed)) if fields else []

    @cached_property
    def dependence(self) -> Dependence:
        return Dependence(self.nodes_by_id.values())

    @cached_property
    def names_sent(self) -> frozenset[str]:
        """What its outside writes, and the inputs of its children, may depend on."""
        nodes = [
            node
            for node in self.nodes_by_id.values()
            if node.writes_outside or isinstance(node, Subflow | Map)
        ]
        return self.dependence.names_read([node.as_json() for node in nodes])

    @cached_property
    def names_written(self) -> frozenset[str]:
        """`names_sent`, and what its record nodes may store."""
        stored = [
            node.as_json()["config"].get("fields")
            for node in self.nodes_by_id.values()
            if node.type in ("create_record", "update_record")
        ]
        return self.names_sent | self.dependence.names_read(stored)

    @cached_property
    def unsteady_variables(self) -> set[str]:
        """Those computed from the clock or from a decision."""
        return self.dependence.computed_from(
            ["NOW", "TODAY", "now", "today", "daysFromNow", "daysAgo", *self.approvals]
        )

    def names_watched(self, approval: Approval) -> list[str] | None:
        """What its `subject`, its bound requests and the route may depend on. None if it has no subject."""
        config, nodes = approval.config, self.nodes_by_id
        if config.subject is None:
            return None
        conditions = [edge.condition for edges in self.edges_from.values() for edge in edges]
        conditions += [
            each.expression
            for node in nodes.values()
            if isinstance(node, Decision)
            for each in node.config.conditions
        ]
        tests = [{"dialect": "cel", "source": source} for source in conditions if source]
        return sorted(
            self.dependence.names_read(
                [config.subject, tests, [nodes[name].as_json() for name in config.binds]]
            )
        )

    @cached_property
    def constants(self) -> frozenset[str]:
        """The author's own values, such as a limit or a base URL, in a flow where they could matter."""
        if not (
            self.may_need_approval
            or any(isinstance(node, Call) or node.writes_outside for node in self.nodes_by_id.values())
        ):
            return frozenset()
        return frozenset(each.name for each in self.variables if each.has_default and not each.is_input)

    def alone_leads_to_approval(self, edge: Edge) -> bool:
        """Whether a run that takes another edge from the same node can miss an approval."""
        if not self.may_need_approval:
            return False
        ahead = self._approvals_ahead
        others = [
            other for other in self.edges_from[edge.source] if other is not edge and other.type != "fault"
        ]
        return bool(ahead[edge.target]) and not (
            others and all(ahead[edge.target] <= ahead[other.target] for other in others)
        )

    def share_a_cycle(self, approval: str, other: str) -> bool:
        return approval in self._approvals_ahead[other] and other in self._approvals_ahead[approval]

    @cached_property
    def _approvals_ahead(self) -> dict[str, set[str]]:
        """For each node, the approvals that can be reached from it."""
        before = defaultdict(list)
        for node in self.nodes_by_id.values():
            following = [edge.target for edge in self.edges_from[node.id]]
            for target in [*following, *(region.entry for region in node.regions())]:
                before[target].append(node.id)
        ahead: dict[str, set[str]] = defaultdict(set)
        for approval in (node.id for node in self.nodes_by_id.values() if node.may_need_approval):
            unvisited = [approval]
            while unvisited:
                if approval not in ahead[node_id := unvisited.pop()]:
                    ahead[node_id].add(approval)
                    unvisited += before[node_id]
        return ahead


@lru_cache(maxsize=512)
def load_flow(definition: bytes) -> Flow:
    """Read a stored definition. Raises on a node type or key that only a newer release knows."""
    return Flow.model_validate(decode(definition))
