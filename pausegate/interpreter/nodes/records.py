"""What the four record nodes share."""

from pausegate.interpreter.failures import GuardFailure, NodeFailure
from pausegate.interpreter.fields import TextTemplate
from pausegate.interpreter.filters import Filter, fill_filter, matches_everything, only_id
from pausegate.interpreter.graph import Done
from pausegate.interpreter.messages import Event
from pausegate.interpreter.schema import Strict
from pausegate.interpreter.values import JsonObject
from pausegate.interpreter.visit import Visit


class RecordConfig(Strict):
    object_name: TextTemplate

    older_spellings = {"object": "objectName"}
    advice = {
        "recordId": "write 'filter': {'id': …}",
        "values": "write 'fields'",
        "where": "write 'filter'",
        **dict.fromkeys(("sort", "sortBy", "orderBy"), "record nodes do not sort"),
    }

    def named_object(self, visit: Visit) -> str:
        if not (name := visit.text(self.object_name)):
            raise GuardFailure("objectName is empty once filled")
        return name


class FilteredConfig(RecordConfig):
    filter: Filter = None

    older_spellings = RecordConfig.older_spellings | {"filters": "filter"}

    def where(self, visit: Visit) -> JsonObject:
        return {} if self.filter is None else fill_filter(self.filter, visit.scope)


class ChangeConfig(FilteredConfig):
    multi: bool = False

    def narrow_where(self, visit: Visit) -> JsonObject:
        """The filter of a write, which never reaches further than its author said."""
        where = self.where(visit)
        if matches_everything(where):
            raise GuardFailure("the filter matches every record; name the records to change")
        if not self.multi and only_id(where) is None:
            raise NodeFailure("the filter must name one 'id', unless 'multi' is true")
        return where


def written(event: Event) -> Done:
    return Done({"result": event.data["result"]}, counts={"acted": event.data["count"]})
