"""How a trigger becomes a run's first variables."""

from datetime import datetime

from msgspec import Struct

from pausegate.interpreter.draft import Draft
from pausegate.interpreter.expressions import holds
from pausegate.interpreter.flow import Flow
from pausegate.interpreter.state import Origin, Region
from pausegate.interpreter.values import JsonObject


class Trigger(Struct, frozen=True, omit_defaults=True):
    """The data of a start event. `error` says why the start condition could not be evaluated."""

    run_id: str
    params: JsonObject = {}
    user: JsonObject | None = None
    error: str | None = None


def begin(run: Draft, trigger: Trigger) -> None:
    flow = run.flow
    supplied = [name for name in flow.input_names if name in trigger.params]
    run.begin(Origin(trigger.run_id, trigger.user, supplied))
    for variable in flow.variables:
        if variable.name in supplied:
            run.bind(variable.name, trigger.params[variable.name])
        elif variable.has_default:
            run.bind(variable.name, variable.default_value)
        if variable.is_input and variable.name in run.variables:
            run.progress.outside[variable.name] = ""
    given = {"previous": None, "$runId": trigger.run_id, "$flowName": flow.name, "$flowLabel": flow.label}
    for name, value in given.items():
        run.bind(name, value)
    if flow.start.config.condition is not None:
        run.pin()
    root = run.add(Region, None)
    run.arrive(root.id, root.id, flow.start.id)


def should_start(flow: Flow, trigger: Trigger, now: datetime) -> bool:
    """Whether the start condition holds. Raises `ExpressionError` when it cannot be evaluated."""
    condition = flow.start.config.condition
    if condition is None:
        return True
    run = Draft(flow, {}, now)
    begin(run, trigger)
    return holds(condition, run.scope)
