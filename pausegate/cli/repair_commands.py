"""The commands for stuck runs."""

from typing import Annotated, Literal

import typer

from pausegate.cli.remote import AsJson, AsUser, Reason, calling, plain

BATCH = 100


def attention(
    kind: str | None = None,
    limit: Annotated[int, typer.Option(min=1, max=1000, help="Of each kind.")] = 50,
    user: AsUser = None,
    as_json: AsJson = False,
) -> None:
    """List the runs that are stuck or late."""
    from pausegate.cli.printing import print_json, print_rows

    with calling(user) as client:
        found = client.attention(kind, limit=limit)
    if as_json:
        return print_json(found)
    print_rows(plain(found.items), ["kind", "runId", "since", "problem"], False)
    return typer.echo(f"In all: {sum(found.counts.values())}.")


def retry(run_ids: list[str], reason: Reason, user: AsUser = None) -> None:
    """Go on from the failed node, or rebuild a workflow that Temporal has lost."""
    _repair("retry", run_ids, reason, user)


def dismiss(run_ids: list[str], reason: Reason, user: AsUser = None) -> None:
    """Take failed runs off the list of what needs attention."""
    _repair("dismiss", run_ids, reason, user)


def _repair(action: Literal["retry", "dismiss"], run_ids: list[str], reason: str, user: str | None) -> None:
    refused = False
    for first in range(0, len(run_ids), BATCH):
        with calling(user) as client:
            repairs = client.repair(action, run_ids[first : first + BATCH], reason)
        for repair in repairs:
            typer.echo(f"{repair.run_id} is {repair.outcome}. {repair.problem or ''}".rstrip())
            refused |= repair.outcome == "refused"
    raise typer.Exit(refused)
