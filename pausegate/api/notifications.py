"""Routes of the caller's own inbox."""

from typing import Annotated, Literal

from fastapi import Query, Response
from pydantic import BaseModel, Field

from pausegate.api.errors import Failure, documented
from pausegate.api.guard import Calling, Services, guarded_router
from pausegate.api.wire import PREFIX, Success, success
from pausegate.directory.callers import Action
from pausegate.interpreter.schema import Strict
from pausegate.notifications import inbox
from pausegate.notifications.inbox import NotificationPage
from pausegate.views import View

router = guarded_router(f"{PREFIX}/notifications", "notifications", Action.REQUESTS)

MAX_PAGE = 200
MAX_IDS = 1000


class InboxQuery(BaseModel):
    read: bool | None = None
    type: str | None = Field(None, description="The topic.")
    limit: int = Field(50, ge=1, description=f"More than {MAX_PAGE} counts as {MAX_PAGE}.")
    cursor: str | None = Field(None, description="`nextCursor` of the page before.")


class NotificationIds(Strict):
    ids: Annotated[list[str], Field(max_length=MAX_IDS)]


class MarkedRead(View):
    success: Literal[True]
    read_count: int = Field(description="How many were unread before.")


@router.get("", response_model=Success[NotificationPage], responses=documented(Failure))
async def list_notifications(
    context: Services, caller: Calling, query: Annotated[InboxQuery, Query()]
) -> Response:
    """The caller's own, newest first."""
    limit = min(query.limit, MAX_PAGE)
    async with context.database.snapshot() as sql:
        page = await inbox.list_notifications(sql, caller.id, query.read, query.type, limit, query.cursor)
    return success(page)


@router.post("/read", response_model=Success[MarkedRead], responses=documented(Failure))
async def mark_notifications_read(context: Services, caller: Calling, body: NotificationIds) -> Response:
    """Ids that are not in the caller's inbox are skipped."""
    return await _mark_read(context, caller, body.ids)


@router.post("/read/all", response_model=Success[MarkedRead], responses=documented(Failure))
async def mark_all_notifications_read(context: Services, caller: Calling) -> Response:
    return await _mark_read(context, caller, None)


async def _mark_read(context: Services, caller: Calling, ids: list[str] | None) -> Response:
    async with context.database.transaction() as sql:
        count = await inbox.mark_read(sql, caller.id, ids)
    return success(MarkedRead(success=True, read_count=count))
