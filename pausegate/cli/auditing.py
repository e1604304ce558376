"""What the commands for auditors do."""

import json
import sys
from datetime import datetime
from decimal import Decimal
from pathlib import Path

import typer

from pausegate.audit import checking, reading, signing
from pausegate.cli.administration import operator, with_context
from pausegate.errors import ValidationFailed
from pausegate.interpreter import values
from pausegate.interpreter.values import Json, JsonObject
from pausegate.runs.context import Context


def read_signed(path: Path, name: str, key_files: list[Path]) -> JsonObject:
    keys = [signing.read_public_keys(file.read_bytes()) for file in key_files]
    if not keys or not all(keys):
        raise ValidationFailed("--public-key must name a PEM file of Ed25519 public keys")
    try:
        # From bytes, so that a byte order mark or UTF-16 is understood.
        document = json.loads(
            path.read_bytes(), parse_float=Decimal, parse_constant=Decimal, object_pairs_hook=_without_repeats
        )
        values.check(document, max_depth=2 * values.MAX_DEPTH)
        return signing.verified(document, name, [key for listed in keys for key in listed])
    except (ValueError, RecursionError, ArithmeticError) as error:
        raise ValidationFailed(f"{path} cannot be read: {error}") from None


def _without_repeats(pairs: list[tuple[str, Json]]) -> JsonObject:
    """Else a reader could see one value, and the signature cover another."""
    if len(read := dict(pairs)) != len(pairs):
        raise ValueError("a key is repeated")
    return read


def verify_receipt(path: Path, key_files: list[Path]) -> None:
    receipt = read_signed(path, "receipt", key_files)
    run = receipt["run"]
    typer.echo(f"The receipt is intact: run {run['id']} of {receipt['flow']['name']}, {run['status']}.")
    typer.echo(f"Requests: {len(receipt['approvals'])}. Calls: {len(receipt['dispatches'])}.")


def verify_log(heads_file: Path | None, key_files: list[Path]) -> bool:
    if key_files and not heads_file:
        raise ValidationFailed("--public-key is for checking --heads")
    kept = read_signed(heads_file, "heads", key_files)["chains"] if heads_file else {}

    async def verify(context: Context) -> bool:
        count = 0
        async for fault in checking.faults_in_log(context.database.read, kept):
            typer.echo(fault)
            count += 1
        typer.echo(f"Faults: {count}." if count else "The audit log is intact.")
        return not count

    return with_context(verify)


def print_heads() -> None:
    async def sign(context: Context) -> JsonObject:
        signer = signing.Signer(context.settings.signing_key)
        async with context.database.transaction() as sql:
            await signer.register(sql, operator())
        return signer.sign("heads", await checking.current_heads(context.database))

    typer.echo(values.encode(with_context(sign)))


def print_public_keys() -> None:
    async def read(context: Context) -> list[signing.PublicKey]:
        async with context.database.transaction() as sql:
            if context.settings.signing_key:
                await signing.Signer(context.settings.signing_key).register(sql, operator())
            return await signing.keys_used(sql)

    typer.echo("".join(key.pem for key in with_context(read)), nl=False)


def export_log(kind: reading.Format, since: datetime | None, until: datetime | None) -> None:
    async def write(context: Context) -> None:
        async for chunk in reading.export(context.database, kind, since, until):
            sys.stdout.buffer.write(chunk)

    with_context(write)
