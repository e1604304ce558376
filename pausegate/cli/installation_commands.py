"""The commands for an installation as a whole."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from pausegate.cli.reporting import reported

if TYPE_CHECKING:
    from pausegate.portability.manifest import Manifest


def doctor() -> None:
    """Check the settings, the database, Temporal, the workers and the flows. Exits 1 on a failure."""
    import asyncio

    from pausegate.cli.printing import printable
    from pausegate.operations.doctor import examine
    from pausegate.runs.context import configured_context

    async def has_failure() -> bool:
        async with configured_context() as context:
            checks = [check async for check in examine(context)]
        for check in checks:
            typer.echo(
                printable(
                    f"{check.verdict:8} {check.subject}" + (f": {check.detail}" if check.detail else "")
                )
            )
        return any(check.verdict == "failed" for check in checks)

    with reported():
        raise typer.Exit(asyncio.run(has_failure()))


def recover(
    restored: Annotated[Literal["database", "temporal", "both"], typer.Argument(help="What was restored.")],
) -> None:
    """Bring Temporal and the database into step after a restore, before any process starts."""
    from pausegate.cli.administration import operator, with_context
    from pausegate.operations import recovery

    with reported():
        done = with_context(lambda context: recovery.recover(context, restored, operator()))
    typer.echo(
        f"Workflows rebuilt: {done.rebuilt}. Runs whose further writes start in doubt: {len(done.in_doubt)}."
    )
    if done.unknown:
        typer.echo("These began after the backup. A parent starts its children again; the others are lost:")
        typer.echo("\n".join(dict.fromkeys(done.unknown)))
    if restored != "temporal":
        typer.echo("Repeat any cancel that came after the backup, then run `pausegate brake off all`.")


def export(folder: Path) -> None:
    """Write the flows, directory, connections, records, audit log and receipts into a new folder."""
    from pausegate.cli.administration import operator, with_context
    from pausegate.portability.exporting import export_to

    with reported():
        typer.echo(
            f"Exported {_counts(with_context(lambda context: export_to(context, folder, operator())))}."
        )


def import_(
    folder: Annotated[Path, typer.Argument(exists=True, file_okay=False)],
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Check it, and change nothing.")] = False,
) -> None:
    """Read an export into a new database, all or nothing."""
    from pausegate.cli.administration import operator, with_context
    from pausegate.portability.importing import import_from

    with reported():
        manifest = with_context(lambda context: import_from(context, folder, dry_run, operator()))
    typer.echo(f"{'Would import' if dry_run else 'Imported'} {_counts(manifest)}.")


def _counts(manifest: "Manifest") -> str:
    return ", ".join(
        f"{name.removesuffix('.jsonl')}: {file.lines}" for name, file in manifest.files.items() if file.lines
    )
