"""Reads an export into an empty installation, whole or not at all."""

import hashlib
from codecs import BOM_UTF8
from collections.abc import Iterator
from contextlib import nullcontext
from itertools import islice
from pathlib import Path

from pydantic import ValidationError
from sqlalchemy import select, update
from sqlalchemy.exc import StatementError
from sqlalchemy.ext.asyncio import AsyncConnection

from pausegate.audit.checking import faults_in_log
from pausegate.audit.log import note_change
from pausegate.audit.signing import keys_used, read_public_keys, verified
from pausegate.errors import InvalidState, ValidationFailed
from pausegate.interpreter import values
from pausegate.interpreter.flow import load_flow
from pausegate.interpreter.schema import checked
from pausegate.interpreter.values import JsonObject
from pausegate.portability.manifest import MANIFEST, PARTS, RECEIPTS, Manifest
from pausegate.records.contract import Shape
from pausegate.records.rows import insert_record
from pausegate.runs.context import Context, now
from pausegate.store import tables
from pausegate.store.database import describe


async def import_from(context: Context, folder: Path, is_dry_run: bool, by: str) -> Manifest:
    """A dry run does all of it, and takes it back."""
    manifest = _read_manifest(folder)
    async with context.database.transaction() as sql, sql.begin_nested() as whole:
        for name, part in PARTS.items():
            if (await sql.execute(select(*part.table.primary_key).limit(1))).first():
                raise InvalidState(
                    f"An import needs a database that is new, and this one has {name.replace('_', ' ')}"
                )
        for name in PARTS:
            try:
                await _insert(
                    sql, name, map(PARTS[name].row_of, map(values.decode, _lines(folder / f"{name}.jsonl")))
                )
            except (ValueError, LookupError, TypeError, StatementError) as error:
                problem = (
                    "a flow needs a node type that PAUSEGATE_SETUP lacks"
                    if isinstance(error, ValidationError)
                    else describe(error)
                )
                raise ValidationFailed(f"{name}.jsonl cannot be imported: {problem}") from None
        async for fault in faults_in_log(lambda: nullcontext(sql), {}):
            raise ValidationFailed(f"The audit log in the export is not intact: {fault}")
        # What fell due in between was the other installation's to start.
        await sql.execute(
            update(tables.flows).where(tables.flows.c.fired_through.is_not(None)).values(fired_through=now())
        )
        await note_change(sql, "installation", "import", by, manifest=manifest.as_json())
        if is_dry_run:
            await whole.rollback()
    return manifest


def _read_manifest(folder: Path) -> Manifest:
    try:
        manifest, faults = checked(Manifest, values.parse(b"\n".join(_lines(folder / MANIFEST))))
        if manifest is None:
            raise ValidationFailed.of(f"{MANIFEST} is not one that this release reads", faults)
        for name in (f"{part}.jsonl" for part in PARTS):
            digest = hashlib.sha256()
            for line in _lines(folder / name):
                digest.update(line + b"\n")
            if name not in manifest.files or digest.hexdigest() != manifest.files[name].sha256:
                raise ValidationFailed(f"{name} is not the file that {MANIFEST} describes")
    except (OSError, values.BadValueError) as error:
        raise ValidationFailed(f"{folder} is not a whole export: {error}") from None
    return manifest


def _lines(path: Path) -> Iterator[bytes]:
    """Git or an editor may have changed the line endings."""
    with path.open("rb") as file:
        yield from filter(None, (line.removeprefix(BOM_UTF8).strip() for line in file))


async def _insert(sql: AsyncConnection, name: str, rows: Iterator[JsonObject]) -> None:
    if name == "records":
        declared: JsonObject = dict((await sql.execute(select(tables.objects))).all())
        for row in rows:
            shape = Shape.of(row["object"], declared.get(row["object"], {"unique": []}))
            await insert_record(sql, shape, values.decode(row["body"]))
        return
    keys = read_public_keys("".join(key.pem for key in await keys_used(sql)).encode())
    while batch := list(islice(rows, PARTS[name].batch)):
        for row in batch:
            if name == RECEIPTS:
                verified(row["document"], "receipt", keys)
            elif name == "flow_revisions":
                load_flow(row["definition"].encode())
        await sql.execute(PARTS[name].table.insert(), batch)
