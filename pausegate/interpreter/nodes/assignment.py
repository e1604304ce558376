from typing import Annotated, Any, Literal

from pydantic import Field, PlainSerializer, PlainValidator, TypeAdapter, ValidationInfo

from pausegate.interpreter.fields import Template, VariableName
from pausegate.interpreter.graph import Done, Node
from pausegate.interpreter.schema import Strict
from pausegate.interpreter.values import JsonObject
from pausegate.interpreter.visit import Visit


class AssignmentItem(Strict):
    variable: VariableName
    value: Template

    older_spellings = {"name": "variable", "key": "variable"}


Assignments = dict[VariableName, Template] | list[AssignmentItem]
_AS_MAP = TypeAdapter(dict[VariableName, Template])
_AS_LIST = TypeAdapter(list[AssignmentItem])


def _map_or_list(value: Any, info: ValidationInfo) -> Assignments:
    # Chosen by shape, so that faults carry the author's own path and not a union's.
    return (_AS_LIST if isinstance(value, list) else _AS_MAP).validate_python(value, context=info.context)


def _as_written(assignments: Assignments) -> Any:
    return assignments if isinstance(assignments, dict) else [item.as_json() for item in assignments]


class AssignmentConfig(Strict):
    assignments: Annotated[
        Assignments, PlainValidator(_map_or_list, Assignments), PlainSerializer(_as_written)
    ] = Field(default_factory=dict)

    @classmethod
    def normalize(cls, data: JsonObject) -> JsonObject:
        return data if "assignments" in data else {"assignments": data}


class Assignment(Node):
    """Sets variables in the order written; each sees the ones before it."""

    type: Literal["assignment"]
    config: AssignmentConfig = Field(default_factory=AssignmentConfig)

    def enter(self, visit: Visit) -> Done:
        written = self.config.assignments
        pairs = written.items() if isinstance(written, dict) else [(i.variable, i.value) for i in written]
        for name, template in pairs:
            visit.assign(name, visit.render(template))
        return Done()
