from typing import Literal

from pausegate.interpreter.graph import Authority, Done, Node
from pausegate.interpreter.messages import Ask, Event
from pausegate.interpreter.nodes.children import ChildConfig, keep_output, output_of
from pausegate.interpreter.visit import Visit


class Subflow(Node):
    """Runs another flow, and pauses while it does."""

    type: Literal["subflow"]
    config: ChildConfig

    # A resume goes on to the child's pause, whose own policy then applies.
    resumed_by = Authority.CALLER
    may_need_approval = True

    def enter(self, visit: Visit) -> None:
        visit.put_under_review()
        self.config.start(visit)

    def wake(self, visit: Visit, asked: Ask, event: Event) -> Done:
        output = output_of(visit, event)
        keep_output(visit, self.config, "output", output)
        return Done({"output": output}, counts=event.data.get("counts"))
