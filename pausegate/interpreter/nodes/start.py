from typing import Literal

from pydantic import Field

from pausegate.interpreter.graph import Done, Node
from pausegate.interpreter.schema import Cel, Strict
from pausegate.interpreter.visit import Visit


class StartConfig(Strict):
    condition: Cel | None = None

    advice = {"criteria": "write a CEL 'condition'"}


class Start(Node):
    """Where a run begins. A false condition starts nothing."""

    type: Literal["start"]
    config: StartConfig = Field(default_factory=StartConfig)

    def enter(self, visit: Visit) -> Done:
        return Done()
