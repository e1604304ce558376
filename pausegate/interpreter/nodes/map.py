from typing import Annotated, Literal

from pydantic import Field

from pausegate.interpreter.graph import Authority, Done, Node
from pausegate.interpreter.messages import Ask, Event, StartChild, Subject
from pausegate.interpreter.nodes.children import ChildConfig, output_of
from pausegate.interpreter.nodes.items import ITEMS_SLOT, CollectionConfig, item_of
from pausegate.interpreter.schema import Name
from pausegate.interpreter.visit import Visit

MAX_CONCURRENCY = 2000
FIRST_RESULT_SLOT = ITEMS_SLOT + 1


class MapConfig(CollectionConfig, ChildConfig):
    item_object: Name | None = None
    concurrency: Annotated[int, Field(ge=1, le=MAX_CONCURRENCY)] = 1

    older_spellings = ChildConfig.older_spellings


class Map(Node):
    """Runs another flow for each item, `concurrency` at a time, and keeps the results in order."""

    type: Literal["map"]
    config: MapConfig

    # A resume goes on to an item's pause, whose own policy then applies.
    resumed_by = Authority.CALLER
    may_need_approval = True

    def enter(self, visit: Visit) -> Done | None:
        self.config.take_items(visit)
        visit.memory["counts"] = {}
        return self._top_up(visit)

    def wake(self, visit: Visit, asked: Ask, event: Event) -> Done | None:
        assert isinstance(asked, StartChild) and asked.index is not None
        visit.keep(FIRST_RESULT_SLOT + asked.index, output_of(visit, event))
        counts = visit.memory["counts"]
        added = {name: counts.get(name, 0) + count for name, count in event.data.get("counts", {}).items()}
        visit.memory["counts"] = counts | added
        return self._top_up(visit)

    def _top_up(self, visit: Visit) -> Done | None:
        config = self.config
        while visit.at.open < config.concurrency and (index := config.bind_next(visit)) is not None:
            item = item_of(visit, index)
            is_record = isinstance(item, dict) and isinstance(item.get("id"), str)
            config.start(visit, Subject(item, config.item_object) if is_record else None, index)
        if visit.at.open:
            return None
        results = [visit.kept(FIRST_RESULT_SLOT + index) for index in range(visit.memory["count"])]
        visit.assign(config.output_variable, results)
        return Done({"results": results, "count": len(results)}, counts=visit.memory["counts"])
