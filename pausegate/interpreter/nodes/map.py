from typing import Annotated, Literal

from pydantic import Field

from pausegate.interpreter.graph import Authority, Done, Node
from pausegate.interpreter.messages import Ask, Event, StartChild, Subject
from pausegate.interpreter.nodes.children import ChildConfig, keep_output, output_of
from pausegate.interpreter.nodes.items import FIRST_FREE_SLOT, CollectionConfig, item_of
from pausegate.interpreter.schema import Name
from pausegate.interpreter.values import encode
from pausegate.interpreter.visit import Visit

MAX_CONCURRENCY = 2000
BYTES_PER_TURN = 1_000_000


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
        visit.put_under_review()
        self.config.take_items(visit, writes=True)
        visit.memory["counts"] = {}
        return self._top_up(visit)

    def wake(self, visit: Visit, asked: Ask, event: Event) -> Done | None:
        if not isinstance(asked, StartChild) or asked.index is None:
            del visit.memory["isResting"]
            return self._top_up(visit)
        visit.keep(FIRST_FREE_SLOT + asked.index, output_of(visit, event))
        counts = visit.memory["counts"]
        added = {name: counts.get(name, 0) + count for name, count in event.data.get("counts", {}).items()}
        visit.memory["counts"] = counts | added
        return self._top_up(visit)

    def _top_up(self, visit: Visit) -> Done | None:
        config, size = self.config, 0
        while (
            visit.at.open < config.concurrency
            and "isResting" not in visit.memory
            and (index := config.bind_next(visit)) is not None
        ):
            item = item_of(visit, index)
            is_record = isinstance(item, dict) and isinstance(item.get("id"), str)
            size += len(
                encode(config.start(visit, Subject(item, config.item_object) if is_record else None, index))
            )
            if size > BYTES_PER_TURN:
                visit.memory["isResting"] = True
                visit.end_turn()
        if visit.at.open:
            return None
        results = [visit.kept(FIRST_FREE_SLOT + index) for index in range(visit.memory["count"])]
        keep_output(visit, config, "results", results)
        return Done({"results": results, "count": len(results)}, counts=visit.memory["counts"])
