"""Routes for finding and repairing stuck runs."""

from typing import Annotated

from fastapi import Query, Response
from pydantic import ConfigDict, Field

from pausegate import errors
from pausegate.api.errors import Failure, documented
from pausegate.api.guard import Calling, Services, guarded_router
from pausegate.api.wire import PREFIX, Success, success
from pausegate.interpreter.schema import Name, Strict
from pausegate.operations import retrying
from pausegate.operations.attention import Attention, Kind, needs_attention
from pausegate.operations.retrying import Repair, repair_each
from pausegate.views import View

router = guarded_router(f"{PREFIX}/operations", "operations")

_FOR_ADMINS = documented(Failure, errors.PermissionDenied)


class AttentionQuery(View):
    model_config = ConfigDict(extra="forbid")

    kind: Kind | None = None
    limit: int = Field(50, ge=1, le=1000, description="Of each kind.")


class Runs(Strict):
    run_ids: list[Name] = Field(min_length=1, max_length=100)
    reason: str = Field(pattern=r"\S", max_length=2000, description="Goes into the audit log.")


class Repairs(View):
    runs: list[Repair]


@router.get("/attention", response_model=Success[Attention], responses=_FOR_ADMINS)
async def attention(
    context: Services, caller: Calling, query: Annotated[AttentionQuery, Query()]
) -> Response:
    """What is stuck or late, oldest first within each kind."""
    return success(await needs_attention(context, caller, query.kind, query.limit))


@router.post("/retry", response_model=Success[Repairs], responses=_FOR_ADMINS)
async def retry(context: Services, caller: Calling, body: Runs) -> Response:
    """A failed run goes on from its failed node, and one whose workflow is lost from its last checkpoint."""
    return success(
        Repairs(runs=await repair_each(context, caller, retrying.retry, body.run_ids, body.reason))
    )


@router.post("/dismiss", response_model=Success[Repairs], responses=_FOR_ADMINS)
async def dismiss(context: Services, caller: Calling, body: Runs) -> Response:
    """Takes failed runs off the list of what needs attention."""
    return success(
        Repairs(runs=await repair_each(context, caller, retrying.dismiss, body.run_ids, body.reason))
    )
