"""The commands for flows and their revisions."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from pausegate.cli.remote import AsJson, AsUser, calling, plain, read_values
from pausegate.cli.reporting import reported

if TYPE_CHECKING:
    from pausegate.client import Revision

flows = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="Publish and read flows.")


@flows.command("list")
def list_flows(user: AsUser = None, as_json: AsJson = False) -> None:
    """List the flows."""
    from pausegate.cli.printing import print_rows

    with calling(user) as client:
        listed = client.flows()
    print_rows(listed, ["name", "revision", "status", "enabled"], as_json)


@flows.command("show")
def show_flow(name: str, revision: int | None = None, user: AsUser = None) -> None:
    """Print a flow as JSON."""
    from pausegate.cli.printing import print_json

    with calling(user) as client:
        definition = client.flow(name, revision)
    print_json(definition)


@flows.command()
def publish(files: list[Path], user: AsUser = None) -> None:
    """Publish flow files, all or none. Runs that have started stay on their revision."""
    _apply([read_values(f"@{file}") for file in files], user)


@flows.command()
def apply(folder: Annotated[Path, typer.Argument(exists=True, file_okay=False)], user: AsUser = None) -> None:
    """Publish the flows in a folder, all or none. Other flows stay as they are."""
    from pausegate.cli.files import read_flow_folder
    from pausegate.setup import load_setup

    with reported():
        load_setup()
        definitions = [flow.as_json() for flow in read_flow_folder(folder)]
    _apply(definitions, user)


@flows.command()
def rollback(name: str, revision: int, user: AsUser = None) -> None:
    """Publish an earlier revision again, as a new one."""
    with calling(user) as client:
        definition = client.flow(name, revision)
    _apply([definition], user)


@flows.command()
def revisions(name: str, user: AsUser = None, as_json: AsJson = False) -> None:
    """List a flow's revisions, and where their runs are parked."""
    from pausegate.cli.printing import print_rows

    with calling(user) as client:
        listed = client.revisions(name)
    rows = [plain(each) | ({} if as_json else {"parkedAt": _places(each)}) for each in listed]
    print_rows(rows, ["revision", "publishedAt", "publishedBy", "liveRuns", "parkedAt"], as_json)


@flows.command()
def diff(name: str, old: int, new: int, user: AsUser = None) -> None:
    """Show what changed between two revisions."""
    from pausegate.cli.printing import printable
    from pausegate.interpreter.diffs import diff_lines

    with calling(user) as client:
        before, after = (client.flow(name, each) for each in (old, new))
    for line in diff_lines(before, after, f"{name} {old}", f"{name} {new}"):
        typer.echo(printable(line))


@flows.command()
def toggle(name: str, enabled: Annotated[bool, typer.Option("--on/--off")], user: AsUser = None) -> None:
    """Let a flow start runs, or not."""
    with calling(user) as client:
        client.toggle(name, enabled)
    typer.echo(f"{name} is {'on' if enabled else 'off'}.")


def _apply(definitions: list[dict[str, Any]], user: str | None) -> None:
    from pausegate.cli.printing import printable

    with calling(user) as client:
        applied = client.apply(definitions)
    for flow in applied:
        typer.echo(f"{flow.name} {'is now' if flow.changed else 'stays'} at revision {flow.revision}.")
        for older in flow.older:
            typer.echo(
                printable(f"  Runs still on revision {older.revision}: {older.live_runs} ({_places(older)}).")
            )


def _places(revision: "Revision") -> str:
    return ", ".join(f"{count} at {node}" for node, count in revision.parked_at.items()) or "none parked"
