"""Routes for finding and repairing stuck runs."""

from typing import Annotated

from fastapi import Query, Response
from pydantic import ConfigDict, Field

from pausegate import errors
from pausegate.api.errors import Failure, documented
from pausegate.api.guard import Calling, Services, guarded_router
from pausegate.api.wire import PREFIX, Success, success
from pausegate.directory.callers import Action
from pausegate.interpreter.schema import Name, Strict
from pausegate.operations import retrying
from pausegate.operations.attention import Attention, Kind, needs_attention
from pausegate.operations.metrics import exposition
from pausegate.operations.migrating import Migration
from pausegate.operations.retrying import Repair, repair_each
from pausegate.runs.history import PauseFilter, list_pauses
from pausegate.runs.views import PausePage
from pausegate.views import Reason, View

router = guarded_router(f"{PREFIX}/operations", "operations", Action.READ_RUNS, Action.REPAIR)
monitoring = guarded_router(PREFIX, "operations", Action.MONITOR)

_REFUSALS = documented(Failure, errors.FlowNotFound)


class AttentionQuery(View):
    model_config = ConfigDict(extra="forbid")

    kind: Kind | None = None
    limit: int = Field(50, ge=1, le=1000, description="Of each kind.")


class Runs(Strict):
    run_ids: list[Name] = Field(min_length=1, max_length=100)
    reason: Reason


class MigrateBody(Runs):
    revision: int | None = Field(None, ge=1, lt=2**31, description="By default, the current one.")
    mapping: dict[Name, Name] = Field(default_factory=dict, description="The new ids of renamed nodes.")
    dry_run: bool = False


class PauseQuery(PauseFilter):
    model_config = ConfigDict(extra="forbid")

    flow: str | None = None
    limit: int = Field(50, ge=1, le=200)
    cursor: str | None = Field(None, description="`nextCursor` of the page before.")


class Repairs(View):
    runs: list[Repair]


@router.get("/attention", response_model=Success[Attention], responses=_REFUSALS)
async def attention(
    context: Services, caller: Calling, query: Annotated[AttentionQuery, Query()]
) -> Response:
    """What is stuck or late, oldest first within each kind."""
    return success(await needs_attention(context, caller, query.kind, query.limit))


@router.post("/retry", response_model=Success[Repairs], responses=_REFUSALS)
async def retry(context: Services, caller: Calling, body: Runs) -> Response:
    """A failed run goes on from its failed node, and one whose workflow is lost from its last checkpoint."""
    return success(
        Repairs(runs=await repair_each(context, caller, retrying.retry, body.run_ids, body.reason))
    )


@router.post("/dismiss", response_model=Success[Repairs], responses=_REFUSALS)
async def dismiss(context: Services, caller: Calling, body: Runs) -> Response:
    """Takes failed runs off the list of what needs attention."""
    return success(
        Repairs(runs=await repair_each(context, caller, retrying.dismiss, body.run_ids, body.reason))
    )


@router.post("/migrate", response_model=Success[Repairs], responses=_REFUSALS)
async def migrate(context: Services, caller: Calling, body: MigrateBody) -> Response:
    """Moves paused or failed runs to another revision, each whole or not at all."""
    migration = Migration(body.revision, body.mapping, body.dry_run)
    return success(Repairs(runs=await repair_each(context, caller, migration, body.run_ids, body.reason)))


@router.get("/pauses", response_model=Success[PausePage], responses=_REFUSALS)
async def pauses(context: Services, caller: Calling, query: Annotated[PauseQuery, Query()]) -> Response:
    """The open pauses of every flow, oldest first."""
    return success(await list_pauses(context, caller, query.flow, query, query.limit, query.cursor))


@monitoring.get(
    "/metrics",
    response_class=Response,
    responses={200: {"content": {"text/plain": {}}}} | documented(Failure),
)
async def metrics(context: Services) -> Response:
    """For Prometheus."""
    return Response(await exposition(context), media_type="text/plain; version=0.0.4")
