"""The commands for runs."""

import time
from typing import Annotated

import typer

from pausegate.cli.remote import (
    AsJson,
    AsUser,
    Cursor,
    Key,
    Values,
    WaitingSince,
    calling,
    plain,
    print_result,
    read_values,
)

runs = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="Start, read and cancel runs.")


@runs.command()
def start(
    flow: str,
    params: Values = "{}",
    business_key: str | None = None,
    key: Key = None,
    user: AsUser = None,
    as_json: AsJson = False,
) -> None:
    """Start a run, and say where it comes to rest."""
    given = read_values(params)
    with calling(user, f"Starting {flow}") as client:
        result = client.start(flow, given, business_key=business_key, idempotency_key=key)
    print_result(result, as_json)


@runs.command("list")
def list_runs(
    flow: str | None = None,
    status: str | None = None,
    business_key: str | None = None,
    waiting_for: str | None = None,
    waiting_since: WaitingSince = None,
    approver: str | None = None,
    limit: Annotated[int, typer.Option(min=1, max=100)] = 20,
    cursor: Cursor = None,
    user: AsUser = None,
    as_json: AsJson = False,
) -> None:
    """List runs, newest first."""
    from pausegate.cli.printing import print_page

    with calling(user) as client:
        page = client.runs(
            flow,
            status=status,
            business_key=business_key,
            waiting_for=waiting_for,
            waiting_since=waiting_since,
            approver=approver,
            limit=limit,
            cursor=cursor,
        )
    waits = [
        ", ".join(f"{pause.kind} at {pause.node_id}" for pause in run.waiting_for[:3]) for run in page.items
    ]
    rows = [
        row | ({} if as_json else {"waits": wait}) for row, wait in zip(plain(page.items), waits, strict=True)
    ]
    print_page(rows, ["id", "flowName", "status", "waits"], page.next_cursor, as_json)


@runs.command("show")
def show_run(run_id: str, user: AsUser = None, as_json: AsJson = False) -> None:
    """Show a run's steps, and what it waits for."""
    from pausegate.cli.printing import print_json, print_rows
    from pausegate.client import Result

    with calling(user) as client:
        run = client.run(run_id)
    if as_json:
        return print_json(run)
    print_rows(
        [step | {"error": step.get("error", {}).get("message", "")} for step in run.steps],
        ["nodeId", "status", "startedAt", "error"],
        False,
    )
    return print_result(
        Result(
            status=run.status, run_id=run.id, output=run.output, error=run.error, waiting_for=run.waiting_for
        ),
        False,
    )


@runs.command()
def wait(run_id: str, user: AsUser = None) -> None:
    """Wait until a run is over. Exits 1 unless it completed."""
    from pausegate.cli.printing import print_status

    with calling(user, f"Waiting for {run_id} to end") as client:
        while (run := client.run(run_id)).completed_at is None:
            time.sleep(0.5)
    print_status(run.id, run.status, run.error)
    raise typer.Exit(run.status != "completed")


@runs.command()
def cancel(run_id: str, reason: str | None = None, user: AsUser = None) -> None:
    """Cancel a run that is paused or waits for a call. Exits 1 if it does neither."""
    with calling(user) as client:
        reply = client.cancel(client.run(run_id).flow_name, run_id, reason)
    typer.echo(
        f"{run_id} is cancelled." if reply["cancelled"] else f"{run_id} is not paused, and was left as it is."
    )
    for write in reply.get("unsettledWrites", ()):
        typer.echo(f"The write {write['id']} at {write['nodeId']} may have happened.")
    raise typer.Exit(not reply["cancelled"])


@runs.command()
def receipt(run_id: str, user: AsUser = None) -> None:
    """Print a run's signed receipt."""
    from pausegate.cli.printing import print_json

    with calling(user) as client:
        signed = client.receipt(client.run(run_id).flow_name, run_id)
    print_json(signed)


def resume(
    flow: str,
    run_id: str,
    inputs: Values = "{}",
    pause_id: str | None = None,
    key: Key = None,
    user: AsUser = None,
    as_json: AsJson = False,
) -> None:
    """End a run's wait or screen."""
    given = read_values(inputs)
    with calling(user, f"Resuming {run_id}") as client:
        result = client.resume(flow, run_id, given, pause_id=pause_id, idempotency_key=key)
    print_result(result, as_json)


def signal(
    name: str,
    run_id: str | None = None,
    business_key: str | None = None,
    flow: str | None = None,
    inputs: Values = "{}",
    key: Key = None,
    user: AsUser = None,
    as_json: AsJson = False,
) -> None:
    """Send a named signal to a run."""
    given = read_values(inputs)
    with calling(user, f"Sending {name}") as client:
        result = client.signal(
            name, given, run_id=run_id, business_key=business_key, flow=flow, idempotency_key=key
        )
    print_result(result, as_json)
