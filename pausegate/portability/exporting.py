"""Writes an export, from one moment of the database and with flat memory."""

import hashlib
from collections.abc import AsyncIterator
from contextlib import nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec.json import format as indented
from sqlalchemy import select
from sqlalchemy.ext.asyncio import AsyncConnection

from pausegate.approvals.evidence import receipt_of
from pausegate.audit.reading import batches
from pausegate.audit.signing import Signer
from pausegate.errors import ValidationFailed
from pausegate.interpreter.values import JsonObject, encode, timestamp
from pausegate.portability.manifest import MANIFEST, PARTS, RECEIPTS, Manifest
from pausegate.runs.context import Context, now
from pausegate.runs.run import Run
from pausegate.store.tables import runs


async def export_to(context: Context, folder: Path, by: str) -> Manifest:
    """The folder appears whole or not at all, and only its owner can read it."""
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise ValidationFailed(f"{folder} is not an empty folder")
    signer = Signer(context.settings.signing_key)
    async with context.database.transaction() as sql:
        await signer.register(sql, by)
    with TemporaryDirectory(dir=folder.resolve().parent, prefix=".pausegate-export-") as scratch:
        draft = Path(scratch, "export")
        draft.mkdir(mode=0o700)
        async with context.database.snapshot() as sql:
            files = {
                f"{name}.jsonl": await _write(draft / f"{name}.jsonl", _lines(sql, name, signer))
                for name in PARTS
            }
        manifest = {"kind": "pausegate-export", "format": 1, "exportedAt": timestamp(now()), "files": files}
        (draft / MANIFEST).write_bytes(indented(encode(manifest)) + b"\n")
        draft.replace(folder)
    return Manifest.model_validate(manifest)


async def _lines(sql: AsyncConnection, name: str, signer: Signer) -> AsyncIterator[JsonObject]:
    part, reading = PARTS[name], lambda: nullcontext(sql)
    async for rows in batches(reading, select(part.table), list(part.table.primary_key), part.batch):
        for row in rows:
            yield part.line_of(row)
    if name == RECEIPTS:
        async for rows in batches(reading, select(runs).where(runs.c.parent_id.is_(None)), [runs.c.id]):
            for run in (Run(**row) for row in rows):
                signed = signer.sign("receipt", await receipt_of(sql, run))
                yield {"run_id": run.id, "flow_name": run.flow_name, "document": signed}


async def _write(path: Path, lines: AsyncIterator[JsonObject]) -> JsonObject:
    digest, count = hashlib.sha256(), 0
    with path.open("wb") as file:
        async for line in lines:
            file.write(data := encode(line) + b"\n")
            digest.update(data)
            count += 1
    return {"lines": count, "sha256": digest.hexdigest()}
