from typing import Literal

from pausegate.interpreter.fields import ObjectTemplate, VariableName
from pausegate.interpreter.graph import Done, Node
from pausegate.interpreter.messages import Ask, Event, RecordCall
from pausegate.interpreter.nodes.records import RecordConfig
from pausegate.interpreter.visit import Visit


class CreateRecordConfig(RecordConfig):
    fields: ObjectTemplate | None = None
    output_variable: VariableName | None = None


class CreateRecord(Node):
    """Creates a record."""

    type: Literal["create_record"]
    config: CreateRecordConfig

    def enter(self, visit: Visit) -> None:
        name, fields = self.config.named_object(visit), visit.object("fields", self.config.fields)
        visit.ask(RecordCall(f"rec_{visit.digest()}", self.id, "create", name, fields=fields))

    def wake(self, visit: Visit, asked: Ask, event: Event) -> Done:
        record = event.data["result"]
        visit.assign(self.config.output_variable, record)
        return Done({"id": record["id"], "record": record}, counts={"acted": 1})
