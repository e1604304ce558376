"""What `loop` and `map` share: going through a list."""

from collections import Counter
from typing import Annotated

from pydantic import AfterValidator

from pausegate.interpreter.expressions import is_envelope
from pausegate.interpreter.failures import GuardFailure, NodeFailure
from pausegate.interpreter.fields import Template, VariableName
from pausegate.interpreter.schema import Strict
from pausegate.interpreter.values import Json, fingerprint
from pausegate.interpreter.visit import Visit

MAX_ITEMS = 100_000
ITEMS_SLOT, REPEATS_SLOT, FIRST_FREE_SLOT = range(3)


def _collection(value: Json) -> Json:
    if not (isinstance(value, list) or is_envelope(value) or (isinstance(value, str) and "{" in value)):
        raise ValueError('must be a list, or a placeholder such as "{items}"')
    return value


class CollectionConfig(Strict):
    collection: Annotated[Template, AfterValidator(_collection)]
    iterator_variable: VariableName = "item"
    index_variable: VariableName | None = None

    advice = {"iteratorVar": "write 'iteratorVariable'", "items": "write 'collection'"}

    def take_items(self, visit: Visit, limit: int = MAX_ITEMS, *, writes: bool) -> None:
        """Fix the list now, so that nothing which the items do can change it."""
        items = visit.render(self.collection)
        if not isinstance(items, list):
            raise NodeFailure("collection is not a list")
        if len(items) > limit:
            raise NodeFailure(f"collection has {len(items)} items, more than the limit of {limit}")
        if writes:
            _require_recognisable(visit, items)
        visit.keep(ITEMS_SLOT, items)
        visit.keep(REPEATS_SLOT, _repeats(items))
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


def identity_of(visit: Visit, index: int) -> Json:
    """What an item's keys derive from. Not its index: a retry may read a list that has shifted."""
    return [_name(item_of(visit, index)), visit.kept(REPEATS_SLOT).get(str(index), 0)]


def _name(item: Json) -> str:
    return fingerprint(item["id"] if _has_id(item) else item)


def _has_id(item: Json) -> bool:
    return isinstance(item, dict) and item.get("id") is not None


def _repeats(items: list[Json]) -> dict[str, int]:
    """For each item that is not the first of its name, how many came before."""
    seen: Counter[str] = Counter()
    repeats = {}
    for index, name in enumerate(map(_name, items)):
        if seen[name]:
            repeats[str(index)] = seen[name]
        seen[name] += 1
    return repeats


def _require_recognisable(visit: Visit, items: list[Json]) -> None:
    """An item with no id that has changed since the last attempt would pass for new, and be written again."""
    nameless = {_name(item)[:16] for item in items if isinstance(item, dict | list) and not _has_id(item)}
    earlier = set(visit.run.lasting.get(visit.digest()) or ())
    if earlier - nameless and nameless - earlier:
        raise GuardFailure(
            "the collection has changed since the last attempt, and its items have no 'id' to go by"
        )
    if nameless:
        visit.run.lasting.put(visit.digest(), sorted(nameless | earlier))
