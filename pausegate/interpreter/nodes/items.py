"""What `loop` and `map` share: going through a list."""

from typing import Annotated

from pydantic import AfterValidator

from pausegate.interpreter.expressions import is_envelope
from pausegate.interpreter.failures import NodeFailure
from pausegate.interpreter.schema import Strict, Template, VariableName
from pausegate.interpreter.values import Json
from pausegate.interpreter.visit import Visit

MAX_ITEMS = 100_000
ITEMS_SLOT = 0


def _collection(value: Json) -> Json:
    if not (isinstance(value, list) or is_envelope(value) or (isinstance(value, str) and "{" in value)):
        raise ValueError('must be a list, or a placeholder such as "{items}"')
    return value


class CollectionConfig(Strict):
    collection: Annotated[Template, AfterValidator(_collection)]
    iterator_variable: VariableName = "item"
    index_variable: VariableName | None = None

    advice = {"iteratorVar": "write 'iteratorVariable'", "items": "write 'collection'"}

    def take_items(self, visit: Visit, limit: int = MAX_ITEMS) -> None:
        """Fix the list now, so that nothing which the items do can change it."""
        items = visit.render(self.collection)
        if not isinstance(items, list):
            raise NodeFailure("collection is not a list")
        if len(items) > limit:
            raise NodeFailure(f"collection has {len(items)} items, more than the limit of {limit}")
        visit.keep(ITEMS_SLOT, items)
        visit.memory.update(count=len(items), started=0)

    def bind_next(self, visit: Visit) -> int | None:
        """Put the next item in its variable and return its index, if one is left."""
        index: int = visit.memory["started"]
        if index == visit.memory["count"]:
            return None
        visit.memory["started"] += 1
        visit.assign(self.iterator_variable, item_of(visit, index))
        visit.assign(self.index_variable, index)
        return index


def item_of(visit: Visit, index: int) -> Json:
    return visit.kept(ITEMS_SLOT)[index]
