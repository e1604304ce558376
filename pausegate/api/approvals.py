"""Routes that read approval requests and their files."""

from http import HTTPStatus
from typing import Annotated

from fastapi import Query, Request, Response
from pydantic import BeforeValidator, ConfigDict, Field

from pausegate import errors
from pausegate.api.errors import BareFailure, Failure, documented
from pausegate.api.guard import BareRoute, Calling, Services, guarded_router
from pausegate.api.wire import PREFIX, ExactJson, split_commas
from pausegate.approvals import attachments, listing, reading
from pausegate.approvals.acting import act
from pausegate.approvals.attachments import Attachment
from pausegate.approvals.listing import LARGEST_PAGE, RequestFilter
from pausegate.approvals.requests import Status
from pausegate.approvals.views import ActionView, RequestPage, RequestView
from pausegate.directory.callers import Action
from pausegate.views import View
from pausegate.web.intake import bounded_body, download

router = guarded_router(
    f"{PREFIX}/approvals/requests",
    "approvals",
    Action.REQUESTS,
    Action.READ_RUNS,
    Action.AUDIT,
    route_class=BareRoute,
)
_BYTES = {"content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}}


class _UploadRoute(BareRoute):
    has_json_body = False


uploads = guarded_router(router.prefix, "approvals", Action.REQUESTS, route_class=_UploadRoute)


class RequestQuery(View):
    model_config = ConfigDict(extra="forbid")

    status: Annotated[list[Status], BeforeValidator(split_commas)] = Field(
        [], description="Any of; comma-separated."
    )
    object: str | None = None
    record_id: str | None = None
    submitter_id: str | None = None
    approver_id: Annotated[list[str], BeforeValidator(split_commas)] = Field(
        [], max_length=LARGEST_PAGE, description="Pending with any of; comma-separated."
    )
    q: str | None = Field(None, description="Text in the flow, the step, the submitter or the snapshot.")
    limit: int | None = Field(None, ge=1, le=LARGEST_PAGE)
    offset: int = Field(0, ge=0, le=2**31 - 1)


class Actions(View):
    data: list[ActionView]


_READING = documented(BareFailure, errors.RequestNotFound)


@router.get("", response_model=RequestPage, responses=documented(BareFailure | Failure))
async def list_requests(
    context: Services, caller: Calling, query: Annotated[RequestQuery, Query()]
) -> Response:
    """The requests that the caller may see, newest first."""
    wanted = RequestFilter(
        query.status,
        query.submitter_id,
        query.approver_id,
        query.q,
        query.limit,
        query.offset,
        query.object,
        query.record_id,
    )
    return ExactJson(await listing.list_requests(context, caller, wanted))


@router.get("/{request_id}", response_model=RequestView, responses=_READING)
async def get_request(context: Services, caller: Calling, request_id: str) -> Response:
    return ExactJson(await reading.get_request(context, caller, request_id))


@router.get("/{request_id}/actions", response_model=Actions, responses=_READING)
async def list_actions(context: Services, caller: Calling, request_id: str) -> Response:
    """The request's audit trail, oldest first."""
    return ExactJson(Actions(data=await reading.list_actions(context, caller, request_id)))


@router.get(
    "/{request_id}/attachments/{file_id}", response_class=Response, responses={200: _BYTES} | _READING
)
async def get_attachment(context: Services, caller: Calling, request_id: str, file_id: str) -> Response:
    """Always a download, so that a browser never runs a file as this site."""
    return download(*await reading.get_attachment(context, caller, request_id, file_id))


@uploads.post(
    "/{request_id}/attachments",
    status_code=HTTPStatus.CREATED,
    response_model=Attachment,
    responses=documented(BareFailure, errors.RequestNotFound, errors.VoteForbidden, errors.InvalidState),
    openapi_extra={"requestBody": _BYTES},
)
async def upload_attachment(
    context: Services,
    caller: Calling,
    request: Request,
    request_id: str,
    name: Annotated[str, Query(min_length=1, max_length=255)],
) -> Response:
    """The body is the file. A vote or comment can then cite its id."""
    content = await bounded_body(request, attachments.MAX_BYTES)
    acted = await act(
        context, caller, request_id, "attach", lambda case: attachments.attach(case, caller, name, content)
    )
    return ExactJson(Attachment(**acted.extra["attachment"]), HTTPStatus.CREATED)
