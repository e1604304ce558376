"""Files on a request. Each is stored with its hash, which the audit log holds too."""

import hashlib
from collections.abc import Sequence

from sqlalchemy import bindparam, select
from sqlalchemy.ext.asyncio import AsyncConnection

from pausegate.approvals.case import Case
from pausegate.approvals.rights import find_seat, is_submitter, require_pending
from pausegate.directory.callers import Caller
from pausegate.errors import InvalidState, NotFound, PayloadTooLarge, ValidationFailed, VoteForbidden
from pausegate.interpreter.values import JsonObject
from pausegate.runs.context import now
from pausegate.runs.run import new_id
from pausegate.store.prepared import Prepared
from pausegate.store.tables import attachments
from pausegate.views import SnakeView, Timestamp

MAX_BYTES = 20 * 1024 * 1024
MAX_FILES = 100


class Attachment(SnakeView):
    id: str
    name: str
    size: int
    sha256: str
    uploaded_by: str
    created_at: Timestamp


async def attach(case: Case, caller: Caller, name: str, content: bytes) -> JsonObject:
    require_pending(case)
    if len(content) > MAX_BYTES:
        raise PayloadTooLarge(f"A file may have at most {MAX_BYTES} bytes")
    if not (caller.is_admin or is_submitter(case, caller) or await find_seat(case, caller)):
        raise VoteForbidden("Only the submitter, pending approvers and admins may attach a file")
    if len(await attachments_of(case.tx.sql, case.request.id)) >= MAX_FILES:
        raise InvalidState(f"A request may have at most {MAX_FILES} files")
    row = {
        "id": new_id("file"),
        "name": name,
        "size": len(content),
        "sha256": hashlib.sha256(content).hexdigest(),
    }
    await case.audit("attach", caller.id, attachments=[row])
    stored = row | {"uploaded_by": caller.id, "created_at": now()}
    await case.tx.sql.execute(
        attachments.insert(), stored | {"request_id": case.request.id, "content": content}
    )
    return {"attachment": stored}


_OF_REQUEST = Prepared(
    select(*(attachments.c[name] for name in Attachment.model_fields))
    .filter_by(request_id=bindparam("request"))
    .order_by(attachments.c.created_at)
)


async def attachments_of(sql: AsyncConnection, request_id: str) -> list[Attachment]:
    return [Attachment(**row) for row in await _OF_REQUEST.rows(sql, request=request_id)]


async def hashes_of(case: Case, file_ids: Sequence[str]) -> list[JsonObject] | None:
    """For the audit row of a vote or comment that cites these files."""
    if not file_ids:
        return None
    stored = {file.id: file for file in await attachments_of(case.tx.sql, case.request.id)}
    if unknown := [file_id for file_id in file_ids if file_id not in stored]:
        raise ValidationFailed(f"The request has no file {unknown[0]!r}; upload it to …/attachments first")
    return [stored[file_id].model_dump(include={"id", "name", "size", "sha256"}) for file_id in file_ids]


async def content_of(sql: AsyncConnection, request_id: str, file_id: str) -> tuple[str, bytes]:
    """The name and the bytes. The caller has checked who may see the request."""
    if file := (await sql.execute(select(attachments).filter_by(id=file_id, request_id=request_id))).first():
        return file.name, file.content
    raise NotFound(f"The request has no file '{file_id}'")
