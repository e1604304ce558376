"""Routes that help to write flows."""

from datetime import datetime
from typing import Any, Literal

from fastapi import Response
from fastapi.concurrency import run_in_threadpool
from pydantic import Field

from pausegate.api.errors import Failure, documented
from pausegate.api.guard import GuardedRoute, guarded_router
from pausegate.api.wire import PREFIX, Success, success
from pausegate.directory.callers import Action
from pausegate.errors import ValidationFailed
from pausegate.interpreter.expressions import ExpressionError, Scope, evaluate, holds, render
from pausegate.interpreter.faults import Fault
from pausegate.interpreter.graph import NODE_TYPES, Authority
from pausegate.interpreter.schema import Strict
from pausegate.interpreter.values import Json, JsonObject
from pausegate.runs.context import now
from pausegate.views import Instant, View


class _TrialRoute(GuardedRoute):
    stores_its_body = False


router = guarded_router(PREFIX, "authoring", Action.PUBLISH, Action.START, route_class=_TrialRoute)


class NodeType(View):
    type: str
    name: str
    description: str
    resume_authority: Authority = Field(description="Who may end a pause at such a node.")


class NodeTypes(View):
    actions: list[NodeType]
    total: int


class Trial(Strict):
    kind: Literal["condition", "value", "template"]
    source: Any = Field(description="CEL for a condition or a value; any JSON for a template.")
    variables: JsonObject = Field(default_factory=dict)
    now: Instant | None = None
    user: JsonObject | None = None

    def result(self, moment: datetime) -> Json:
        scope = Scope(self.variables, self.now or moment, self.user)
        if self.kind == "template":
            return render(self.source, scope)
        if not isinstance(self.source, str):
            raise ExpressionError("CEL must be text")
        return (holds if self.kind == "condition" else evaluate)(self.source, scope)


class Evaluated(View):
    value: Any


@router.get("/automation/actions", response_model=Success[NodeTypes], responses=documented(Failure))
async def list_node_types() -> Response:
    actions = [
        NodeType(
            type=name,
            name=name.replace("_", " ").capitalize(),
            description=(kind.__doc__ or "").partition("\n")[0],
            resume_authority=kind.resumed_by,
        )
        for name, kind in NODE_TYPES.items()
    ]
    return success(NodeTypes(actions=actions, total=len(actions)))


@router.post("/expressions/evaluate", response_model=Success[Evaluated], responses=documented(Failure))
async def evaluate_expression(trial: Trial) -> Response:
    """Evaluates an expression on the variables that are sent. It reads and changes nothing else."""
    try:
        return success({"value": await run_in_threadpool(trial.result, now())})
    except ExpressionError as error:
        raise ValidationFailed.of("The expression failed", [Fault(("source",), str(error))]) from None
