"""For writing node types of your own. See docs/embedding.md."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from pausegate.interpreter.expressions import ExpressionError
from pausegate.interpreter.failures import NodeFailure
from pausegate.interpreter.fields import Template, TextTemplate
from pausegate.interpreter.graph import Authority, Done, Node
from pausegate.interpreter.messages import Ask, Event, EventKind, PauseKind
from pausegate.interpreter.resume import apply_resume
from pausegate.interpreter.schema import Strict as Config
from pausegate.interpreter.values import encode, parse
from pausegate.interpreter.visit import Visit

__all__ = ["Authority", "Config", "CustomNode", "NodeFailure", "Pause", "Step", "Template", "TextTemplate"]


@dataclass(frozen=True)
class Pause:
    """Wait until the pause is ended. At `until`, if given, the node goes on with the output `timedOut`."""

    until: datetime | None = None


class Step:
    """What a node can see while it runs."""

    def __init__(self, visit: Visit) -> None:
        self._visit = visit
        self.now: datetime = visit.run.now

    def render(self, template: Any) -> Any:
        return self._visit.render(template)

    def text(self, template: Any) -> str:
        return self._visit.text(template)


class CustomNode(Node):
    """Unless `resumed_by` is `Authority.CALLER`, only your own code can end its pause."""

    def run(self, step: Step) -> Mapping[str, Any] | Pause:
        """Return the node's outputs, or a pause. It runs inside the workflow, so it must do no I/O."""
        raise NotImplementedError

    def enter(self, visit: Visit) -> Done | None:
        try:
            result = self.run(Step(visit))
            if not isinstance(result, Pause):
                return Done(parse(encode(dict(result))))
        except (NodeFailure, ExpressionError):
            raise
        except Exception as error:  # else one bad value would hold up the run's every workflow task
            raise NodeFailure(f"{type(error).__name__}: {error}") from error
        visit.pause(PauseKind.CUSTOM, due_at=result.until and result.until.astimezone(UTC))
        return None

    def wake(self, visit: Visit, asked: Ask, event: Event) -> Done:
        if event.kind is EventKind.RESUME:
            return apply_resume(visit, event)
        return Done({"timedOut": True} if event.kind is EventKind.TIMER else event.data)
