from typing import Literal

from pausegate.interpreter.fields import ObjectTemplate, VariableName
from pausegate.interpreter.graph import Done, Node
from pausegate.interpreter.messages import Ask, Dispatch, Event, ScriptCall
from pausegate.interpreter.nodes.calls import DEFAULT_TIMEOUT_MS, MAX_TIMEOUT_MS
from pausegate.interpreter.schema import Name, Strict
from pausegate.interpreter.visit import Visit


class ScriptConfig(Strict):
    function: Name
    inputs: ObjectTemplate | None = None
    output_variable: VariableName | None = None

    older_spellings = {"functionName": "function", "input": "inputs"}
    advice = {
        "actionType": "use a notify or http node",
        **dict.fromkeys(("script", "code"), "name a Python 'function' that is registered on the worker"),
    }


class Script(Node):
    """Calls a Python function that is registered on the worker."""

    type: Literal["script"]
    config: ScriptConfig

    limits_own_time = True

    def enter(self, visit: Visit) -> None:
        timeout_ms, digest = min(self.timeout_ms or DEFAULT_TIMEOUT_MS, MAX_TIMEOUT_MS), visit.digest()
        call = ScriptCall(self.config.function, visit.object("inputs", self.config.inputs), timeout_ms)
        visit.ask(Dispatch(f"dsp_{digest}", self.id, digest, call))

    def wake(self, visit: Visit, asked: Ask, event: Event) -> Done:
        visit.assign(self.config.output_variable, event.data["result"])
        return Done(event.data)
