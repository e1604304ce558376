from typing import Literal

from pausegate.interpreter.graph import Done, Node
from pausegate.interpreter.messages import Ask, Event, RecordCall
from pausegate.interpreter.nodes.records import ChangeConfig, written
from pausegate.interpreter.visit import Visit


class DeleteRecord(Node):
    """Deletes one record by its id or, with `multi`, all that match."""

    type: Literal["delete_record"]
    config: ChangeConfig

    def enter(self, visit: Visit) -> None:
        config = self.config
        name, where = config.named_object(visit), config.narrow_where(visit)
        visit.ask(RecordCall(f"rec_{visit.digest()}", self.id, "delete", name, where, multi=config.multi))

    def wake(self, visit: Visit, asked: Ask, event: Event) -> Done:
        return written(event)
