from collections.abc import Iterator
from typing import Annotated, Literal

from pydantic import Field

from pausegate.interpreter.graph import Block, Done, Node
from pausegate.interpreter.schema import Strict
from pausegate.interpreter.values import JsonObject, Path
from pausegate.interpreter.visit import Visit


class ParallelBranch(Block):
    name: str | None = None


class ParallelConfig(Strict):
    branches: Annotated[list[ParallelBranch], Field(min_length=2)]


class Parallel(Node):
    """Runs its branches at once, and goes on when all have ended. A failing branch stops the others."""

    type: Literal["parallel"]
    config: ParallelConfig

    @classmethod
    def region_paths(cls, config: JsonObject) -> Iterator[Path]:
        if isinstance(branches := config.get("branches"), list):
            yield from (("branches", index) for index in range(len(branches)))

    def regions(self) -> list[Block]:
        return list(self.config.branches)

    def enter(self, visit: Visit) -> None:
        for index, branch in enumerate(self.config.branches):
            visit.open_region(branch, "parallel-branch", index, branch=index)

    def regions_ended(self, visit: Visit) -> Done:
        return Done({"branches": len(self.config.branches)})
