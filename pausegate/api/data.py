"""Routes that read and write records."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from http import HTTPStatus
from typing import Annotated, Any, Literal

from fastapi import Body, Request, Response
from fastapi import Query as InQuery
from pydantic import Field

from pausegate import errors
from pausegate.api.data_filters import equalities, filter_object, parse_filter, with_placeholders
from pausegate.api.errors import DataFailure, documented
from pausegate.api.guard import BareRoute, Calling, Services, guarded_router
from pausegate.api.wire import PREFIX, ExactJson, split_commas
from pausegate.approvals.deleting import delete_records
from pausegate.directory.callers import Action
from pausegate.dispatch.outside_records import read_outside
from pausegate.interpreter.schema import Strict
from pausegate.interpreter.values import JsonObject
from pausegate.records.contract import MAX_OFFSET, Actor, Query, Sort
from pausegate.runs.context import now
from pausegate.runs.record_writes import RecordWriter
from pausegate.views import View

router = guarded_router(f"{PREFIX}/data/{{object_name}}", "data", Action.RECORDS, route_class=BareRoute)

DEFAULT_PAGE = 100
LARGEST_PAGE = 1_000

PageSize = Annotated[int, Field(ge=0, le=LARGEST_PAGE)]
Offset = Annotated[int, Field(ge=0, le=MAX_OFFSET)]
Fields = Annotated[JsonObject, Body()]


class ListQuery(View):
    filter: str = Field("{}", description="JSON: a filter object, or a list of triples.")
    sort: str = Field("", description="Comma-separated fields; `-amount` for descending.")
    select: str = Field("", description="Comma-separated fields.")
    top: PageSize = DEFAULT_PAGE
    skip: Offset = 0


class SortKey(Strict):
    field: str
    order: Literal["asc", "desc"] = "asc"


class QueryBody(Strict):
    where: JsonObject | list[Any] = Field(default_factory=dict)
    order_by: list[SortKey] = Field(default_factory=list)
    fields: list[str] | None = None
    limit: PageSize = DEFAULT_PAGE
    offset: Offset = 0


class RecordPage(View):
    object: str
    records: list[JsonObject]
    total: int = Field(description="All matches, on this page or not.")
    has_more: bool


class RecordReply(View):
    object: str
    id: str
    record: JsonObject


class Deleted(View):
    object: str
    id: str
    success: Literal[True]


def _failures(*kinds: type[errors.PausegateError]) -> dict[int | str, dict[str, Any]]:
    return documented(DataFailure, errors.PermissionDenied, errors.ObjectNotFound, *kinds)


@router.get("", response_model=RecordPage, responses=_failures(errors.InvalidFilter, errors.FilterTooSlow))
async def list_records(
    context: Services,
    caller: Calling,
    object_name: str,
    request: Request,
    query: Annotated[ListQuery, InQuery()],
) -> Response:
    """Any other query key names a field that must have the given value."""
    if repeated := [key for key in ListQuery.model_fields if len(request.query_params.getlist(key)) > 1]:
        raise errors.ValidationFailed(f"The query key '{repeated[0]}' may be given only once")
    where = filter_object(parse_filter(query.filter))
    pairs = request.query_params.multi_items()
    if plain := equalities(pair for pair in pairs if pair[0] not in ListQuery.model_fields):
        where = {"$and": [plain, where]}
    order = [Sort(name.removeprefix("-"), name.startswith("-")) for name in split_commas([query.sort])]
    wanted = Query(where, split_commas([query.select]) or None, order, query.top, query.skip)
    return await _page(context, caller, object_name, wanted)


@router.post(
    "/query", response_model=RecordPage, responses=_failures(errors.InvalidFilter, errors.FilterTooSlow)
)
async def query_records(
    context: Services, caller: Calling, object_name: str, body: QueryBody | None = None
) -> Response:
    body = body or QueryBody()
    order = [Sort(key.field, key.order == "desc") for key in body.order_by]
    wanted = Query(filter_object(body.where), body.fields, order, body.limit, body.offset)
    return await _page(context, caller, object_name, wanted)


@router.get("/{record_id}", response_model=RecordReply, responses=_failures(errors.RecordNotFound))
async def get_record(context: Services, caller: Calling, object_name: str, record_id: str) -> Response:
    try:
        async with context.database.read() as sql:
            found = await context.records.find(
                sql, Actor(caller.id), object_name, Query({"id": record_id}, limit=1)
            )
    except errors.LivesElsewhere:
        found = list(filter(None, [await read_outside(context, object_name, record_id)]))
    if not found:
        raise _missing(object_name, record_id)
    return ExactJson(RecordReply(object=object_name, id=record_id, record=found[0]))


@router.post(
    "",
    status_code=HTTPStatus.CREATED,
    response_model=RecordReply,
    responses=_failures(errors.DuplicateRecord),
)
async def create_record(context: Services, caller: Calling, object_name: str, fields: Fields) -> Response:
    """Choose the `id` yourself to make a repeated request harmless: it is then answered 409."""
    async with _writing(context, caller) as writer:
        [change] = await writer.create(object_name, fields)
    reply = RecordReply(object=object_name, id=change.record["id"], record=change.record)
    return ExactJson(reply, HTTPStatus.CREATED)


@router.patch(
    "/{record_id}",
    response_model=RecordReply,
    responses=_failures(errors.RecordNotFound, errors.DuplicateRecord, errors.RecordLocked),
)
async def update_record(
    context: Services, caller: Calling, object_name: str, record_id: str, fields: Fields
) -> Response:
    """Merges the fields into the record. Null clears a field."""
    async with _writing(context, caller) as writer:
        changes = await writer.update(object_name, {"id": record_id}, fields)
    if not changes:
        raise _missing(object_name, record_id)
    return ExactJson(RecordReply(object=object_name, id=record_id, record=changes[0].record))


@router.delete(
    "/{record_id}", response_model=Deleted, responses=_failures(errors.RecordNotFound, errors.RecordLocked)
)
async def delete_record(context: Services, caller: Calling, object_name: str, record_id: str) -> Response:
    async with _writing(context, caller) as writer:
        if not await delete_records(writer, object_name, {"id": record_id}):
            raise _missing(object_name, record_id)
    return ExactJson(Deleted(object=object_name, id=record_id, success=True))


@asynccontextmanager
async def _writing(context: Services, caller: Calling) -> AsyncIterator[RecordWriter]:
    async with context.transaction() as tx:
        yield RecordWriter(tx, caller.as_user())


async def _page(context: Services, caller: Calling, object_name: str, query: Query) -> Response:
    actor = Actor(caller.id)
    query = replace(query, where=with_placeholders(query.where, caller.id, now()))
    async with context.database.snapshot() as sql:
        found = await context.records.find(sql, actor, object_name, query)
        total = await context.records.count(sql, actor, object_name, query.where)
    has_more = query.offset + len(found) < total
    return ExactJson(RecordPage(object=object_name, records=found, total=total, has_more=has_more))


def _missing(object_name: str, record_id: str) -> errors.RecordNotFound:
    return errors.RecordNotFound(f"'{object_name}' has no record {record_id!r:.300}")
