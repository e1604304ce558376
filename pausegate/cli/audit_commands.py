"""The commands for auditors, and their options."""

from datetime import datetime
from pathlib import Path
from typing import Annotated, Literal

import typer

from pausegate.cli.reporting import reported

audit = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="Check and export the audit log.")

_KEYS = typer.Option(
    "--public-key", exists=True, dir_okay=False, help="A PEM file of public keys. Repeatable."
)
_FORMATS = ["%Y-%m-%d", "%Y-%m-%dT%H:%M:%S", "%Y-%m-%dT%H:%M:%S%z"]


def verify(
    receipt: Annotated[Path, typer.Argument(exists=True, dir_okay=False)], keys: Annotated[list[Path], _KEYS]
) -> None:
    """Check a run's receipt, offline. Exits 1 if anything in it was changed."""
    from pausegate.cli.auditing import verify_receipt

    with reported():
        verify_receipt(receipt, keys)


@audit.command("verify")
def verify_chains(
    heads: Annotated[
        Path | None, typer.Option(exists=True, dir_okay=False, help="Kept from `audit heads`.")
    ] = None,
    keys: Annotated[list[Path] | None, _KEYS] = None,
) -> None:
    """Find rows that were edited, removed or reordered. Exits 1 if there is any."""
    from pausegate.cli.auditing import verify_log

    with reported():
        is_intact = verify_log(heads, keys or [])
    raise typer.Exit(not is_intact)


@audit.command()
def heads() -> None:
    """Print the last row of every chain, signed. Keep it where the database's admins cannot write."""
    from pausegate.cli.auditing import print_heads

    with reported():
        print_heads()


@audit.command()
def public_keys() -> None:
    """Print the present public key, and all earlier ones."""
    from pausegate.cli.auditing import print_public_keys

    with reported():
        print_public_keys()


@audit.command()
def export(
    kind: Annotated[Literal["csv", "jsonl"], typer.Option("--format")] = "jsonl",
    since: Annotated[
        datetime | None, typer.Option("--from", formats=_FORMATS, help="In UTC by default.")
    ] = None,
    until: Annotated[datetime | None, typer.Option("--to", formats=_FORMATS, help="Not included.")] = None,
) -> None:
    """Print the log, oldest first."""
    from pausegate.cli.auditing import export_log

    with reported():
        export_log(kind, since, until)
