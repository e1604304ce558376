"""What `temporal_activity` and `temporal_workflow` share."""

from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, model_validator

from pausegate.interpreter.expressions import render
from pausegate.interpreter.failures import GuardFailure
from pausegate.interpreter.faults import Fault
from pausegate.interpreter.fields import ObjectTemplate, Template, VariableName
from pausegate.interpreter.graph import Done, Node
from pausegate.interpreter.idempotency import KEY_VARIABLE, DottedPath, key_from
from pausegate.interpreter.messages import Ask, Dispatch, Event, TemporalCall
from pausegate.interpreter.nodes.snapshots import unapproved_request
from pausegate.interpreter.schema import Name, Strict, reject
from pausegate.interpreter.values import JsonObject
from pausegate.interpreter.visit import Visit

KEY_FIELD = "idempotencyKey"


class CalleeConfig(Strict):
    name: Annotated[str, Field(min_length=1, max_length=255)]
    task_queue: Name
    input: ObjectTemplate | None = None
    args: list[Template] | None = None
    idempotent: bool = False
    id_path: DottedPath = "id"
    output_variable: VariableName | None = None

    @model_validator(mode="after")
    def _one_way_to_pass_values(self) -> Self:
        if self.input is not None and self.args is not None:
            reject([Fault(("args",), "give either 'input' or 'args'")])
        return self


class Callee(Node):
    config: CalleeConfig

    kind: ClassVar[Literal["activity", "workflow"]]
    default_limit_ms: ClassVar[int | None] = None
    limits_own_time = True

    @property
    def writes_outside(self) -> bool:
        return True

    @property
    def request_template(self) -> JsonObject:
        config = self.config
        return {self.kind: config.name, "body": config.input if config.args is None else config.args}

    def enter(self, visit: Visit) -> None:
        config, digest = self.config, visit.digest()
        key = key_from(digest)
        scope = visit.scope_with(KEY_VARIABLE, key)
        if config.args is not None:
            arguments = render(config.args, scope)
        elif isinstance(given := render(config.input or {}, scope), dict):
            arguments = [given | {KEY_FIELD: key}]
        else:
            raise GuardFailure("input is not an object once filled")
        limit_ms = self.timeout_ms or self.default_limit_ms
        call = TemporalCall(
            self.kind, config.name, config.task_queue, arguments, limit_ms, config.idempotent, config.id_path
        )
        visit.ask(Dispatch(f"dsp_{digest}", self.id, key, call, unapproved_request(visit)))

    def wake(self, visit: Visit, asked: Ask, event: Event) -> Done:
        result = event.data.get("response")
        visit.assign(self.config.output_variable, result)
        return Done({"result": result, "downstreamId": event.data.get("downstreamId")})
