"""SCIM 2.0, as `scim2-server` speaks it. One request is one transaction."""

from fastapi import Request, Response
from fastapi.responses import JSONResponse
from scim2_models import (
    AuthenticationScheme,
    Bulk,
    ChangePassword,
    ETag,
    Filter,
    InvalidValueException,
    Patch,
    SCIMException,
    ScimPolicy,
    ScimProvider,
    ServiceProviderConfig,
    Sort,
)
from scim2_server.handler import AsyncScimHandler
from scim2_server.requests import ScimRequest
from scim2_server.responses import ScimResponse
from scim2_server.service import ScimService
from scim2_server.utils import load_default_resource_types, load_default_schemas

from pausegate.approvals.reseating import follow_directory
from pausegate.directory.callers import Caller
from pausegate.directory.changes import lock_directory
from pausegate.directory.scim import DirectoryStorage
from pausegate.interpreter import values
from pausegate.runs.context import Context

_BEARER = {"type": "oauthbearertoken", "name": "Key", "description": "A key with the action 'directory'"}
_SERVICE = ScimService(
    ScimProvider.from_discovery(
        load_default_schemas().values(),
        load_default_resource_types().values(),
        # Entra ID removes a member by value, and sets an email by a filter that may match none yet.
        policy=ScimPolicy(
            unknown=ScimPolicy.Unknown.ignore,
            remove_value_as_filter=ScimPolicy.RemoveValue.apply,
            unmatched_path_filter=ScimPolicy.UnmatchedPathFilter.create,
        ),
        config=ServiceProviderConfig(
            patch=Patch(supported=True),
            filter=Filter(supported=True, max_results=1000),
            bulk=Bulk(supported=False, max_operations=0, max_payload_size=0),
            change_password=ChangePassword(supported=False),
            sort=Sort(supported=False),
            etag=ETag(supported=False),
            authentication_schemes=[AuthenticationScheme.model_validate(_BEARER)],
        ),
    )
)


async def answer(context: Context, caller: Caller, request: Request, path: str, body: bytes) -> Response:
    origin = context.settings.public_url or str(request.base_url).rstrip("/")
    asked = ScimRequest(
        request.method,
        f"{origin}/scim/v2",
        f"/{path}",
        dict(request.query_params),
        request.headers.items(),
        body,
    )
    try:
        reply = await _carry_out(context, caller, asked)
    except SCIMException as refusal:
        reply = _SERVICE.error_response(refusal)
    if reply.body is None:
        return Response(None, reply.status, reply.headers)
    return JSONResponse(reply.body, reply.status, reply.headers)


async def _carry_out(context: Context, caller: Caller, asked: ScimRequest) -> ScimResponse:
    try:
        values.parse(asked.body or b"null")
    except values.BadValueError as error:
        raise InvalidValueException(detail=str(error)) from None
    is_read = asked.method == "GET"
    async with context.database.snapshot() if is_read else context.database.transaction() as sql:
        if not is_read:
            await lock_directory(sql)
        storage = DirectoryStorage(sql, _SERVICE, caller.id)
        reply = await AsyncScimHandler(_SERVICE, storage).handle(asked)
    if not is_read:
        await follow_directory(context)
    return reply
