"""The commands for stuck runs."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated

import typer

from pausegate.cli.remote import AsJson, AsUser, Cursor, Reason, WaitingSince, calling, plain

if TYPE_CHECKING:
    from pausegate.client import Client, Repair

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


def pauses(
    flow: str | None = None,
    business_key: str | None = None,
    waiting_for: str | None = None,
    waiting_since: WaitingSince = None,
    approver: str | None = None,
    limit: Annotated[int, typer.Option(min=1, max=200)] = 50,
    cursor: Cursor = None,
    user: AsUser = None,
    as_json: AsJson = False,
) -> None:
    """List the open pauses, oldest first."""
    from pausegate.cli.printing import print_page

    with calling(user) as client:
        page = client.pauses(
            flow,
            business_key=business_key,
            waiting_for=waiting_for,
            waiting_since=waiting_since,
            approver=approver,
            limit=limit,
            cursor=cursor,
        )
    print_page(plain(page.items), ["runId", "flowName", "nodeId", "kind", "since"], page.next_cursor, as_json)


def retry(run_ids: list[str], reason: Reason, user: AsUser = None) -> None:
    """Go on from the failed node, or rebuild a workflow that Temporal has lost."""
    _repair(run_ids, user, lambda client, some: client.repair("retry", some, reason))


def dismiss(run_ids: list[str], reason: Reason, user: AsUser = None) -> None:
    """Take failed runs off the list of what needs attention."""
    _repair(run_ids, user, lambda client, some: client.repair("dismiss", some, reason))


def migrate(
    reason: Reason,
    run_ids: Annotated[list[str] | None, typer.Argument()] = None,
    flow: Annotated[str | None, typer.Option(help="Instead of ids: the paused runs of this flow.")] = None,
    old: Annotated[
        int | None, typer.Option("--from", help="With --flow: the revision that they are on.")
    ] = None,
    new: Annotated[int | None, typer.Option("--to", help="By default, the current revision.")] = None,
    renamed: Annotated[
        list[str] | None, typer.Option("--map", help="OLD=NEW, for a renamed node. Repeatable.")
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Say what would happen, and change nothing.")
    ] = False,
    user: AsUser = None,
) -> None:
    """Move paused or failed runs to another revision of their flow."""
    if bool(run_ids) == bool(flow) or (flow is None) != (old is None):
        raise typer.BadParameter("give either run ids, or --flow and --from")
    mapping = dict(pair.split("=", 1) for pair in renamed or () if "=" in pair)
    if len(mapping) < len(renamed or ()):
        raise typer.BadParameter("write --map OLD=NEW, once for each old id")
    chosen, cursor = list(run_ids or ()), None
    while flow:
        with calling(user) as client:
            page = client.runs(flow, status="paused", revision=old, limit=BATCH, cursor=cursor)
        chosen += [run.id for run in page.items]
        if not (cursor := page.next_cursor):
            break
    _repair(
        chosen,
        user,
        lambda client, some: client.migrate(some, reason, revision=new, mapping=mapping, dry_run=dry_run),
    )


def _repair(
    run_ids: list[str], user: str | None, call: Callable[["Client", list[str]], list["Repair"]]
) -> None:
    from more_itertools import sliced

    from pausegate.cli.printing import printable

    refused = False
    for some in sliced(run_ids, BATCH):
        with calling(user) as client:
            repairs = call(client, list(some))
        for repair in repairs:
            moves = ", ".join(f"{old} -> {new}" for old, new in repair.nodes.items())
            typer.echo(printable(f"{repair.run_id} is {repair.outcome}. {repair.problem or moves}".rstrip()))
            refused |= repair.outcome == "refused"
    if not run_ids:
        typer.echo("There are none.")
    raise typer.Exit(refused)
