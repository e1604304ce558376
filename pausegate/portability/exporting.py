"""Writes an export, from one moment of the database and with flat memory."""

import hashlib
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory

from sqlalchemy import select
from sqlalchemy.ext.asyncio import AsyncConnection

from pausegate.approvals.evidence import receipt_of
from pausegate.audit.signing import Signer
from pausegate.errors import SetupError, ValidationFailed
from pausegate.interpreter.values import JsonObject, encode, indented, timestamp
from pausegate.portability.manifest import MANIFEST, PARTS, RECEIPTS, Manifest
from pausegate.runs.context import Context, now
from pausegate.runs.run import Run
from pausegate.store.batches import batches
from pausegate.store.tables import runs


async def export_to(context: Context, folder: Path, by: str) -> Manifest:
    """The folder appears whole or not at all, and only its owner can read it."""
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise ValidationFailed(f"{folder} is not an empty folder")
    signer = Signer(context.settings.signing_key)
    async with context.database.transaction() as sql:
        await signer.register(sql, by)
    with _writing(), TemporaryDirectory(dir=folder.resolve().parent, prefix=".pausegate-export-") as scratch:
        draft = Path(scratch, "export")
        draft.mkdir(mode=0o700)
        async with context.database.snapshot() as sql:
            files = {
                f"{name}.jsonl": await _write(draft / f"{name}.jsonl", _lines(sql, name, signer))
                for name in PARTS
            }
        manifest = {"kind": "pausegate-export", "format": 1, "exportedAt": timestamp(now()), "files": files}
        (draft / MANIFEST).write_text(indented(manifest) + "\n")
        draft.replace(folder)
    return Manifest.model_validate(manifest)


async def _lines(sql: AsyncConnection, name: str, signer: Signer) -> AsyncIterator[list[JsonObject]]:
    part, reading = PARTS[name], lambda: nullcontext(sql)
    async for rows in batches(reading, select(part.table), list(part.table.primary_key), part.batch):
        yield list(map(part.line_of, rows))
    if name == RECEIPTS:
        async for rows in batches(reading, select(runs).where(runs.c.parent_id.is_(None)), [runs.c.id]):
            for run in (Run(**row) for row in rows):
                signed = signer.sign("receipt", await receipt_of(sql, run))
                yield [{"run_id": run.id, "flow_name": run.flow_name, "document": signed}]


async def _write(path: Path, batched: AsyncIterator[list[JsonObject]]) -> JsonObject:
    digest, count = hashlib.sha256(), 0
    async for lines in batched:
        with _writing(), path.open("ab") as file:
            for line in lines:
                file.write(data := encode(line) + b"\n")
                digest.update(data)
        count += len(lines)
    return {"lines": count, "sha256": digest.hexdigest()}


@contextmanager
def _writing() -> Iterator[None]:
    """Inside a snapshot, a full disk would else pass for an outage of the store."""
    try:
        yield
    except OSError as error:
        raise SetupError(f"The export cannot be written: {error}") from None
