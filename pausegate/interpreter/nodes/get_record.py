from typing import Annotated, Literal

from pydantic import Field

from pausegate.interpreter.fields import VariableName
from pausegate.interpreter.filters import MAX_READ
from pausegate.interpreter.graph import Done, Node
from pausegate.interpreter.messages import Ask, Event, RecordCall
from pausegate.interpreter.nodes.records import FilteredConfig
from pausegate.interpreter.schema import Name
from pausegate.interpreter.visit import Visit


class GetRecordConfig(FilteredConfig):
    fields: list[Name] | None = None
    limit: Annotated[int, Field(ge=1, le=MAX_READ)] = 1
    output_variable: VariableName | None = None


class GetRecord(Node):
    """Reads one record or null; with a `limit` above 1, a list."""

    type: Literal["get_record"]
    config: GetRecordConfig

    def enter(self, visit: Visit) -> None:
        config = self.config
        name, where = config.named_object(visit), config.where(visit)
        visit.ask(
            RecordCall(f"rec_{visit.digest()}", self.id, "get", name, where, {}, config.fields, config.limit)
        )

    def wake(self, visit: Visit, asked: Ask, event: Event) -> Done:
        found = event.data["result"]
        visit.assign(self.config.output_variable, found)
        outputs = (
            {"records": found}
            if isinstance(found, list)
            else {"record": found, "id": found and found.get("id")}
        )
        return Done(outputs, counts={"selected": event.data["count"]})
