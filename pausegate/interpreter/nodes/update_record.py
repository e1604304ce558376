from typing import Literal

from pausegate.interpreter.fields import ObjectTemplate
from pausegate.interpreter.graph import Done, Node
from pausegate.interpreter.messages import Ask, Event, RecordCall
from pausegate.interpreter.nodes.records import ChangeConfig, written
from pausegate.interpreter.visit import Visit


class UpdateRecordConfig(ChangeConfig):
    fields: ObjectTemplate


class UpdateRecord(Node):
    """Changes one record by its id or, with `multi`, all that match. Null clears a field."""

    type: Literal["update_record"]
    config: UpdateRecordConfig

    def enter(self, visit: Visit) -> None:
        config = self.config
        name, where, fields = (
            config.named_object(visit),
            config.narrow_where(visit),
            visit.object("fields", config.fields),
        )
        visit.ask(
            RecordCall(f"rec_{visit.digest()}", self.id, "update", name, where, fields, multi=config.multi)
        )

    def wake(self, visit: Visit, asked: Ask, event: Event) -> Done:
        return written(event)
