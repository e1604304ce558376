"""Routes for auditors."""

from collections.abc import AsyncIterator
from datetime import datetime
from typing import Annotated

from fastapi import Query, Response
from fastapi.responses import StreamingResponse
from pydantic import AfterValidator, ConfigDict, Field

from pausegate import errors
from pausegate.api.errors import Failure, documented
from pausegate.api.guard import Calling, Services, guarded_router
from pausegate.api.wire import PREFIX, Success, success
from pausegate.approvals.evidence import signed_receipt
from pausegate.audit.reading import Format, export
from pausegate.audit.signing import PublicKey, keys_used
from pausegate.directory.callers import Action
from pausegate.interpreter.values import JsonObject
from pausegate.views import View, within_calendar

router = guarded_router(PREFIX, "evidence", Action.AUDIT, Action.REQUESTS)

MEDIA_TYPES = {"csv": "text/csv", "jsonl": "application/jsonl"}
Moment = Annotated[datetime, AfterValidator(within_calendar)]


class Signature(View):
    algorithm: str
    key_id: str
    value: str = Field(description="In hex, over the receipt's canonical JSON (RFC 8785).")


class SignedReceipt(View):
    receipt: JsonObject
    signature: Signature


class PublicKeys(View):
    keys: list[PublicKey]


class ExportQuery(View):
    model_config = ConfigDict(extra="forbid")

    format: Format = "jsonl"
    since: Moment | None = Field(
        None, alias="from", description="A day or an instant; UTC unless it has an offset."
    )
    until: Moment | None = Field(None, alias="to", description="Not included.")


@router.get(
    "/automation/{name}/runs/{run_id}/evidence",
    response_model=Success[SignedReceipt],
    responses=documented(Failure, errors.PermissionDenied, errors.RunNotFound, errors.NoSigningKey),
)
async def get_evidence(context: Services, caller: Calling, name: str, run_id: str) -> Response:
    """One signed receipt for the run and its children. `pausegate verify` checks it offline."""
    return success(await signed_receipt(context, caller, name, run_id))


@router.get("/audit/public-keys", response_model=Success[PublicKeys], responses=documented(Failure))
async def list_public_keys(context: Services) -> Response:
    """Every key that has signed something, oldest first."""
    async with context.database.read() as sql:
        return success(PublicKeys(keys=await keys_used(sql)))


@router.get(
    "/audit/export",
    response_class=Response,
    responses={200: {"content": {kind: {} for kind in MEDIA_TYPES.values()}}}
    | documented(Failure, errors.PermissionDenied),
)
async def export_audit(
    context: Services, caller: Calling, query: Annotated[ExportQuery, Query()]
) -> Response:
    caller.require(Action.AUDIT)
    chunks = export(context.database, query.format, query.since, query.until)
    first = await anext(chunks)  # an outage has to show before the 200 does

    async def whole() -> AsyncIterator[bytes]:
        yield first
        async for chunk in chunks:
            yield chunk

    headers = {"Content-Disposition": f'attachment; filename="audit.{query.format}"'}
    return StreamingResponse(whole(), headers=headers, media_type=MEDIA_TYPES[query.format])
