"""Dispatches as operators and receipts show them. Header values stay out, since they may be secret."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from pydantic import Field
from sqlalchemy import ColumnElement, Row, select, tuple_
from sqlalchemy.ext.asyncio import AsyncConnection

from pausegate.dispatch.ledger import DispatchStatus, columns
from pausegate.errors import NotFound
from pausegate.interpreter.hiding import HIDDEN
from pausegate.interpreter.values import JsonObject, content_hash, timestamp
from pausegate.store.tables import dispatches, runs
from pausegate.views import Page, Timestamp, View, unknown_cursor

SHOWN_WITH_A_RUN = 1000
_HASHED = ("method", "url", "body", "function", "inputs", "name", "arguments", "object_name", "record_id")


class DispatchView(View):
    id: str
    run_id: str
    flow_name: str
    node_id: str
    connection: str | None = None
    method: str | None = None
    url: str | None = None
    body: str | None = Field(None, description="Left out where a run is read.")
    function: str | None = None
    name: str | None = Field(None, description="Of a Temporal activity or workflow.")
    task_queue: str | None = None
    arguments: list[Any] | None = Field(None, description="Left out where a run is read.")
    key: str
    status: DispatchStatus
    in_doubt: bool = Field(description="Whether it may have been applied, without that being known.")
    possible_duplicate: bool
    downstream_id: str | None = None
    attempts: int
    attempt_log: list[JsonObject] = Field(
        description="The latest attempts, lookups and operators' decisions."
    )
    problem: str | None = None
    created_at: Timestamp
    attempted_at: Timestamp | None = None
    release_at: Timestamp | None = Field(None, alias="heldUntil")


class DispatchPage(Page):
    dispatches: list[DispatchView]


@dataclass(frozen=True)
class DispatchFilter:
    statuses: Sequence[str] = ()
    possible_duplicate: bool = False
    connection: str | None = None
    limit: int = 50
    cursor: str | None = None


async def list_dispatches(sql: AsyncConnection, wanted: DispatchFilter) -> DispatchPage:
    """Newest first."""
    conditions: list[ColumnElement[bool]] = [columns.status.in_(wanted.statuses)] if wanted.statuses else []
    if wanted.possible_duplicate:
        conditions.append(columns.possible_duplicate)
    if wanted.connection:
        conditions.append(columns.connection == wanted.connection)
    if wanted.cursor:
        if not (created_at := await sql.scalar(select(columns.created_at).filter_by(id=wanted.cursor))):
            raise unknown_cursor("dispatch")
        conditions.append(tuple_(columns.created_at, columns.id) < (created_at, wanted.cursor))
    found = await _views(sql, *conditions, limit=wanted.limit + 1)
    page, has_more = found[: wanted.limit], len(found) > wanted.limit
    return DispatchPage(dispatches=page, has_more=has_more, next_cursor=page[-1].id if has_more else None)


async def get_dispatch(sql: AsyncConnection, dispatch_id: str) -> DispatchView:
    for view in await _views(sql, columns.id == dispatch_id, limit=1):
        return view
    raise NotFound(f"There is no dispatch '{dispatch_id}'")


async def dispatches_of(sql: AsyncConnection, *conditions: ColumnElement[bool]) -> list[DispatchView]:
    """The latest ones, oldest first, without their bodies."""
    found = await _views(sql, *conditions, limit=SHOWN_WITH_A_RUN)
    return [view.model_copy(update={"body": None, "arguments": None}) for view in reversed(found)]


async def _views(sql: AsyncConnection, *conditions: ColumnElement[bool], limit: int) -> list[DispatchView]:
    query = select(dispatches, runs.c.flow_name, runs.c.hidden_fields).join(runs).where(*conditions)
    views = []
    for row in await sql.execute(query.order_by(columns.created_at.desc(), columns.id.desc()).limit(limit)):
        request = sent_request(row)
        # A hidden field may be anywhere in them, under any name.
        hidden = dict.fromkeys(request.keys() & {"url", "body"}, HIDDEN) if row.hidden_fields else {}
        views.append(
            DispatchView.model_validate(
                {**request, **row._asdict(), **hidden} | ({"arguments": None} if row.hidden_fields else {})
            )
        )
    return views


async def evidence_of_dispatches(sql: AsyncConnection, of_runs: ColumnElement[bool]) -> list[JsonObject]:
    query = select(dispatches).join(runs).where(of_runs).order_by(columns.created_at)
    evidence = []
    for row in await sql.execute(query):
        evidence.append(
            {
                "runId": row.run_id,
                "nodeId": row.node_id,
                "key": row.key,
                "requestHash": request_hash(row),
                "outcome": row.status,
                "inDoubt": row.in_doubt,
                "possibleDuplicate": row.possible_duplicate,
                "attempts": row.attempts,
                "lastAttemptAt": row.attempted_at and timestamp(row.attempted_at),
                "downstreamId": row.downstream_id,
            }
        )
    return evidence


def request_hash(row: Row[Any]) -> str:
    request = sent_request(row)
    return row.request_hash or content_hash({name: request[name] for name in _HASHED if name in request})


def sent_request(row: Row[Any]) -> JsonObject:
    """As its connection completed it, once it has been attempted."""
    request: JsonObject = (row.plan or {}).get("request", row.request)
    return request
