from collections.abc import Iterator
from typing import Annotated, Literal

from pydantic import Field

from pausegate.interpreter.graph import Block, Done, Node
from pausegate.interpreter.nodes.items import MAX_ITEMS, CollectionConfig, identity_of, item_of
from pausegate.interpreter.values import JsonObject, Path
from pausegate.interpreter.visit import Visit


class LoopConfig(CollectionConfig):
    body: Block
    max_iterations: Annotated[int, Field(ge=1, le=MAX_ITEMS)] = MAX_ITEMS


class Loop(Node):
    """Runs its body for each item, one after the other."""

    type: Literal["loop"]
    config: LoopConfig

    @classmethod
    def region_paths(cls, config: JsonObject) -> Iterator[Path]:
        if "body" in config:
            yield ("body",)

    def regions(self) -> list[Block]:
        return [self.config.body]

    def enter(self, visit: Visit) -> Done | None:
        self.config.take_items(visit, self.config.max_iterations, writes=self.may_write)
        return self.regions_ended(visit)

    def regions_ended(self, visit: Visit) -> Done | None:
        index = self.config.bind_next(visit)
        if index is None:
            return Done({"iterations": visit.memory["count"]})
        visit.open_region(self.config.body, "loop-body", identity_of(visit, index), iteration=index)
        return None


def current_iteration(visit: Visit) -> JsonObject:
    """The index and item of the innermost loop around a node. Empty outside any."""
    for block in visit.blocks():
        if isinstance(block.node, Loop):
            index = block.memory["started"] - 1
            return {"iteration": index, "item": item_of(block, index)}
    return {}
