"""The commands for approvers."""

from typing import TYPE_CHECKING, Annotated

import typer

from pausegate.cli.remote import AsJson, AsUser, Values, calling, plain, read_values

if TYPE_CHECKING:
    from pausegate.client.operations import Verb

approvals = typer.Typer(
    no_args_is_help=True, rich_markup_mode=None, help="Read and decide approval requests."
)

_VERBS: "dict[Verb, str]" = {
    "approve": "Approve a request.",
    "reject": "Reject a request.",
    "revise": "Send a request back to its submitter.",
    "resubmit": "Put a request that was sent back up again.",
    "recall": "Withdraw a request.",
    "reassign": "Hand your seat to the user --to.",
    "comment": "Comment on a request.",
    "request-info": "Ask the submitter a question.",
    "remind": "Remind the approvers.",
}


@approvals.command("list")
def list_requests(
    status: str = "pending",
    limit: Annotated[int, typer.Option(min=1, max=200)] = 50,
    only_ids: Annotated[bool, typer.Option("--ids", help="Print only their ids.")] = False,
    user: AsUser = None,
    as_json: AsJson = False,
) -> None:
    """List the requests that you may see, newest first."""
    from pausegate.cli.printing import print_rows

    with calling(user) as client:
        found = client.requests(status=status, limit=limit)
    if only_ids:
        return typer.echo("".join(f"{request.id}\n" for request in found), nl=False)
    return print_rows(plain(found), ["id", "step_label", "record_title", "pending_approvers"], as_json)


@approvals.command()
def show(request_id: str, user: AsUser = None, as_json: AsJson = False) -> None:
    """Show what a request is about, and its trail."""
    from pausegate.cli.printing import print_json, print_rows, printable

    with calling(user) as client:
        request, actions = client.request(request_id), client.actions(request_id)
    if as_json:
        return print_json(plain(request) | {"actions": plain(actions)})
    typer.echo(
        printable(f"{request.step_label}, round {request.round} of {request.flow_run_id}: {request.status}")
    )
    print_json(request.payload)
    if request.changes:
        print_rows(request.changes, ["field", "from", "to"], False)
    return print_rows(plain(actions), ["created_at", "action", "actor_id", "comment"], False)


def _add_verb(verb: "Verb") -> None:
    @approvals.command(verb, help=_VERBS[verb])
    def act(
        request_id: str,
        comment: str | None = None,
        outputs: Values = "{}",
        payload_hash: str | None = None,
        to: str | None = None,
        user: AsUser = None,
        as_json: AsJson = False,
    ) -> None:
        from pausegate.cli.printing import print_json

        given = read_values(outputs) or None
        with calling(user) as client:
            reply = client.act(request_id, verb, comment, outputs=given, payload_hash=payload_hash, to=to)
        return print_json(reply) if as_json else typer.echo(f"{request_id} is {reply.request.status}.")


for _verb in _VERBS:
    _add_verb(_verb)
