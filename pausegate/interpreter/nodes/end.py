from typing import Literal

from pydantic import Field

from pausegate.interpreter.failures import Refusal
from pausegate.interpreter.fields import TextTemplate
from pausegate.interpreter.graph import Done, Node
from pausegate.interpreter.schema import Strict
from pausegate.interpreter.visit import Visit


class EndConfig(Strict):
    outcome: Literal["completed", "refused"] = "completed"
    message: TextTemplate | None = None


class End(Node):
    """Ends its own path or, with the outcome `refused`, the whole run."""

    type: Literal["end"]
    config: EndConfig = Field(default_factory=EndConfig)

    leaves_step = False

    def enter(self, visit: Visit) -> Done:
        if self.config.outcome == "refused":
            raise Refusal(visit.text(self.config.message) or f"Refused at '{self.label}'")
        return Done()
