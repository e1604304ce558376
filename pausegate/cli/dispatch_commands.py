"""The commands for dispatches, connections and brakes."""

from functools import partial
from pathlib import Path
from typing import Annotated, Literal

import typer

from pausegate.cli.remote import AsJson, AsUser, Reason, calling, plain
from pausegate.cli.reporting import changing, reading, reported

dispatch, connection, brake = (
    typer.Typer(no_args_is_help=True, rich_markup_mode=None, help=text)
    for text in (
        "See and settle outside calls.",
        "Manage the receivers that flows name.",
        "Stop outside writes.",
    )
)

Target = Annotated[str, typer.Argument(help="all, flow:<name> or connection:<name>")]


@dispatch.command("list")
def list_dispatches(
    duplicates: Annotated[
        bool, typer.Option("--possible-duplicates", help="Those to reconcile instead.")
    ] = False,
    user: AsUser = None,
    as_json: AsJson = False,
) -> None:
    """List the dispatches that are parked or held, newest first."""
    from pausegate.cli.printing import print_rows

    with calling(user) as client:
        read = partial(
            client.dispatches, status=None if duplicates else "unknown,held", possible_duplicate=duplicates
        )
        found = (page := read()).items
        while page.next_cursor:
            found += (page := read(cursor=page.next_cursor)).items
    print_rows(plain(found), ["id", "flowName", "nodeId", "status", "problem"], as_json)


@dispatch.command()
def show(dispatch_id: str, user: AsUser = None) -> None:
    """Print a dispatch with its request and its attempts."""
    from pausegate.cli.printing import print_json

    with calling(user) as client:
        found = client.dispatch(dispatch_id)
    print_json(found)


@dispatch.command()
def resolve(
    dispatch_id: str,
    outcome: Literal["happened", "did_not_happen", "fail", "reconciled"],
    reason: Reason,
    downstream_id: Annotated[str | None, typer.Option("--id", help="What the receiver calls it.")] = None,
    attempts: Annotated[
        int | None, typer.Option(help="As you read it. Refused if there has been another since.")
    ] = None,
    user: AsUser = None,
) -> None:
    """Say what became of a dispatch. did_not_happen sends it again, and fail fails its node."""
    with calling(user) as client:
        status = client.resolve(dispatch_id, outcome, reason, downstream_id, attempts=attempts).status
    typer.echo(f"{dispatch_id} is {status}.")


@connection.command()
def apply(file: Path) -> None:
    """Save the connections in FILE. Others stay as they are."""
    from pausegate.cli.administration import save_connections, with_context
    from pausegate.cli.files import read_model
    from pausegate.connections.definition import Connections

    with reported():
        declared = read_model(file, Connections)
        with_context(lambda context: save_connections(context, declared))
    typer.echo(f"Connections: {len(declared.connections)}.")


@connection.command("list")
def list_connections(as_json: AsJson = False) -> None:
    """List the connections, without their secrets."""
    from pausegate.cli.printing import print_rows
    from pausegate.connections import store

    print_rows(reading(store.list_connections), ["name", "baseUrl"], as_json)


@connection.command()
def delete(name: str) -> None:
    """Remove a connection. Calls on it then hold."""
    from pausegate.connections.store import delete_connection

    changing(delete_connection, name)
    typer.echo(f"Removed: {name}.")


@brake.command()
def on(target: Target, reason: Reason) -> None:
    """Start no more writes. Runs hold at their next one."""
    from pausegate.dispatch.brakes import set_brake

    changing(set_brake, target, reason)
    typer.echo(f"The brake on {target} is on.")


@brake.command()
def off(target: Target) -> None:
    """Let the writes that were held go."""
    from pausegate.dispatch.brakes import lift_brake

    changing(lift_brake, target)
    typer.echo(f"The brake on {target} is off.")


@brake.command("list")
def list_brakes(as_json: AsJson = False) -> None:
    """List the brakes that are on."""
    from pausegate.cli.printing import print_rows
    from pausegate.dispatch import brakes

    print_rows(
        [each.as_json() for each in reading(brakes.list_brakes)],
        ["target", "reason", "setBy", "setAt"],
        as_json,
    )
