from collections.abc import Iterator, Sequence
from typing import Literal

from pydantic import Field

from pausegate.interpreter.failures import GuardFailure
from pausegate.interpreter.graph import Done, Edge, Node
from pausegate.interpreter.schema import Cel, Fault, Name, Strict, TextTemplate
from pausegate.interpreter.visit import Visit

TriggerType = Literal[
    "record-before-create", "record-before-insert", "record-before-update", "record-before-delete",
    "record-before-write", "record-after-create", "record-after-insert", "record-after-update",
    "record-after-delete", "record-after-write",
]  # fmt: skip
_OPERATIONS = {"insert": ("create",), "write": ("create", "update")}


class StartConfig(Strict):
    condition: Cel | None = None
    business_key: TextTemplate | None = None
    object_name: Name | None = None
    trigger_type: TriggerType | None = None
    expand: list[Name] | None = None

    older_spellings = {"object": "objectName"}
    advice = {"criteria": "write a CEL 'condition'"}

    @property
    def record_operations(self) -> tuple[str, ...]:
        """The writes to `object_name` that start the flow."""
        if not (self.trigger_type or "").startswith("record-"):
            return ()
        operation = str(self.trigger_type).rpartition("-")[2]
        return _OPERATIONS.get(operation, (operation,))

    @property
    def starts_by_itself(self) -> bool:
        return bool(self.record_operations)


class Start(Node):
    """Where a run begins, and what starts it. A false condition starts nothing."""

    type: Literal["start"]
    config: StartConfig = Field(default_factory=StartConfig)

    def enter(self, visit: Visit) -> Done:
        if error := visit.run.origin.error:
            raise GuardFailure(error)
        return Done()

    def faults(self, edges: Sequence[Edge]) -> Iterator[Fault]:
        if self.config.record_operations and not self.config.object_name:
            yield Fault(("config", "objectName"), "is required for a record trigger", "required")
        if self.config.expand and not self.config.record_operations:
            yield Fault(("config", "expand"), "only a record trigger has a record to expand")
