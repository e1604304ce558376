"""Nodes and edges, and the contract that every node type fulfils."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, cast

from pydantic import (
    Field,
    GetCoreSchemaHandler,
    GetJsonSchemaHandler,
    TypeAdapter,
    field_serializer,
)
from pydantic.json_schema import CoreRef, GenerateJsonSchema, JsonSchemaValue
from pydantic_core import CoreSchema, core_schema

from pausegate.interpreter.failures import Failure, NodeFailure
from pausegate.interpreter.faults import Fault
from pausegate.interpreter.fields import TEXT_SCHEMA, Cel, Milliseconds, Number
from pausegate.interpreter.messages import Ask, Event
from pausegate.interpreter.schema import Name, Strict, reject, suggest
from pausegate.interpreter.values import Json, JsonObject, Path

if TYPE_CHECKING:
    from pausegate.interpreter.visit import Visit

MAX_NODES = 1000
MAX_EDGES = 4000
MAX_NESTING = 8


class Edge(Strict):
    id: Name
    source: Name
    target: Name
    type: Literal["default", "conditional", "fault", "back"] = "default"
    label: str | None = None
    is_default: bool = False
    condition: Cel | None = None

    advice = {"from": "write 'source'", "to": "write 'target'", "when": "write 'condition'"}

    @field_serializer("condition")
    def _as_envelope(self, source: str | None) -> Annotated[Any, Field(json_schema_extra=TEXT_SCHEMA)]:
        return None if source is None else {"dialect": "cel", "source": source}


class Authority(StrEnum):
    """Who may end a node's pause."""

    CALLER = "caller"  # through the generic resume route
    SERVICE = "service"  # only the service that opened it


@dataclass(frozen=True)
class Done:
    """A node's success. `edges` are the ones to consider; None means all but its fault edges."""

    outputs: Mapping[str, Json] = field(default_factory=dict)
    edges: Sequence[Edge] | None = None
    # Adds to the run's summary: `selected`, `acted` or `unmeasured`.
    counts: Mapping[str, int] | None = None


class Point(Strict):
    x: Number
    y: Number


class Node(Strict):
    """One node of a flow. Each subclass is a node type: its schema and its behaviour."""

    id: Name
    type: str
    label: str
    position: Point | None = None
    timeout_ms: Milliseconds | None = None

    # Silence means refusal: a type that declares nothing cannot be resumed from outside.
    resumed_by: ClassVar[Authority] = Authority.SERVICE
    leaves_step: ClassVar[bool] = True
    # Else `timeoutMs` is an alarm that interrupts the node.
    limits_own_time: ClassVar[bool] = False
    # Whether an approval can lie here, in this flow or in a child.
    may_need_approval: ClassVar[bool] = False

    advice = {
        "inputSchema": "only a wait has one",
        "waitEventConfig": "only a wait has one",
        "name": "write 'label'",
        "next": "join nodes with 'edges'",
    }

    def enter(self, visit: "Visit") -> Done | None:
        """Run the node. None means that it now waits for what it asked of `visit`."""
        raise NotImplementedError

    def wake(self, visit: "Visit", asked: Ask, event: Event) -> Done | None:
        """Take the answer to something that the node asked for."""
        return Done(event.data)

    @classmethod
    def region_paths(cls, config: JsonObject) -> Iterator[Path]:
        """Where regions lie in a config, which may be faulty in other ways."""
        yield from ()

    def regions(self) -> list["Block"]:
        return []

    def regions_ended(self, visit: "Visit") -> Done | None:
        """Every region that the node opened has run to its end."""
        return Done()

    def catches(self, visit: "Visit") -> bool:
        """Whether the node would deal with a failure inside its regions now."""
        return False

    def regions_failed(self, visit: "Visit", failure: Failure) -> Done | None:
        """A node inside has failed, and the regions have been closed."""
        raise NodeFailure(f"Node '{failure.node}' failed: {failure.message}")

    def resumable_edges(self, visit: "Visit") -> list[Edge]:
        return visit.edges()

    def faults(self, edges: Sequence[Edge]) -> Iterator[Fault]:
        """What is wrong with the node, given the edges that leave it on success."""
        yield from ()

    def placement_faults(
        self, edges: Sequence[Edge], beside: Mapping[str, "Node"], anywhere: Mapping[str, str]
    ) -> Iterator[Fault]:
        """What is wrong, given the nodes of its own graph and the type of every node in the flow."""
        yield from ()

    @property
    def writes_outside(self) -> bool:
        return False

    @property
    def may_write(self) -> bool:
        """Outside, or to records: by itself, in a region or in a child."""
        return (
            self.writes_outside
            or self.type in ("create_record", "update_record", "delete_record", "subflow", "map")
            or any(node.may_write for region in self.regions() for node in region.nodes)
        )

    @property
    def request_template(self) -> JsonObject:
        """What an approval that binds it shows. Without the headers, which hold credentials."""
        return {}

    def accepted_names(self) -> frozenset[str]:
        """The variables that a resume of this node is expressly meant to write."""
        return frozenset()

    def answer_faults(self, visit: "Visit", inputs: JsonObject) -> Iterator[Fault]:
        """What is wrong with a resume's inputs, by the node's own rules."""
        yield from ()


NODE_TYPES: dict[str, type[Node]] = {}
OLDER_TYPES = dict.fromkeys(("http_request", "http_call", "webhook"), "http")


def read_node(data: Any, context: Any = None) -> Node:
    name = data.get("type") if isinstance(data, dict) else None
    if not isinstance(name, str):
        return Node.model_validate(data, context=context)  # fails, saying what is missing
    name = OLDER_TYPES.get(name, name)
    if name not in NODE_TYPES:
        reject([Fault(("type",), f"unknown node type {name!r:.80}; {suggest(name, NODE_TYPES)}")])
    return NODE_TYPES[name].model_validate({**data, "type": name}, context=context)


class _OfRegisteredType:
    """Reads a node as the class that its `type` names."""

    def __get_pydantic_core_schema__(self, source: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        return core_schema.with_info_plain_validator_function(
            lambda data, info: read_node(data, info.context),
            serialization=core_schema.plain_serializer_function_ser_schema(Node.as_json),
        )

    def __get_pydantic_json_schema__(self, schema: Any, handler: GetJsonSchemaHandler) -> JsonSchemaValue:
        # One named definition, entered before its content is built, since regions hold nodes in turn.
        generator: GenerateJsonSchema = cast(Any, handler).generate_json_schema
        name, reference = generator.get_cache_defs_ref_schema(CoreRef("AnyNode"))
        if name not in generator.definitions:
            choices = generator.definitions.setdefault(name, {"anyOf": []})["anyOf"]
            for kind in NODE_TYPES.values():
                choices.append(generator.generate_inner(TypeAdapter(kind).core_schema))
        return reference


Nodes = Annotated[list[Annotated[Node, _OfRegisteredType()]], Field(max_length=MAX_NODES)]
Edges = Annotated[list[Edge], Field(max_length=MAX_EDGES)]


class Block(Strict):
    """A region: a graph with one entry and one exit, and no start node."""

    nodes: Annotated[Nodes, Field(min_length=1)]
    edges: Edges = Field(default_factory=list)

    @cached_property
    def entry(self) -> str:
        entered = {edge.target for edge in self.edges if edge.type != "back"}
        return next(node.id for node in self.nodes if node.id not in entered)
