"""The commands for users, groups, tokens and keys. They act on the database."""

from pathlib import Path
from typing import Annotated, Any

import typer

from pausegate.cli.remote import AsJson
from pausegate.cli.reporting import changing, reading, reported

directory, token, key = (
    typer.Typer(no_args_is_help=True, rich_markup_mode=None, help=text)
    for text in (
        "Manage users, their places and their roles.",
        "Manage users' bearer tokens.",
        "Manage keys for services.",
    )
)

Days = Annotated[int | None, typer.Option(min=1, max=36500, help="By default, never.")]
Names = Annotated[list[str] | None, typer.Option(help="Repeatable.")]
Roles = Annotated[list[str] | None, typer.Option(help="author, operator, auditor or admin. Repeatable.")]


@directory.command()
def apply(file: Path) -> None:
    """Replace the directory with FILE. Users who are not in it lose their tokens."""
    from pausegate.cli.files import read_model
    from pausegate.directory.roster import Roster, apply_roster

    with reported():
        roster = read_model(file, Roster)
    leavers = _change(apply_roster, roster).leavers
    typer.echo(f"Users: {len(roster.users)}." + (f" Deactivated: {', '.join(leavers)}." if leavers else ""))


@directory.command("list")
def list_users(as_json: AsJson = False) -> None:
    """List the users."""
    from pausegate.cli.printing import print_rows
    from pausegate.directory.roster import list_people

    print_rows(reading(list_people), ["id", "name", "active", "positions", "roles", "groups"], as_json)


@directory.command("set")
def set_user(
    user: str,
    name: str | None = None,
    email: str | None = None,
    manager: str | None = None,
    external_id: str | None = None,
    position: Names = None,
    team: Names = None,
    department: Names = None,
    role: Roles = None,
) -> None:
    """Add USER, or replace all that the directory says of them."""
    from pausegate.directory.roster import Person, save_person

    known = {"id": user, "name": name, "email": email, "manager": manager, "externalId": external_id}
    _change(save_person, _checked(Person, known, position, team, department, role))
    typer.echo(f"Saved: {user}.")


@directory.command()
def remove(user: str) -> None:
    """Deactivate USER. They lose their tokens, places and seats."""
    from pausegate.directory.roster import deactivate

    _change(deactivate, user)
    typer.echo(f"Deactivated: {user}.")


@directory.command()
def group(
    name: str, position: Names = None, team: Names = None, department: Names = None, role: Roles = None
) -> None:
    """Say what the members of the identity provider's group NAME get. With no option, nothing."""
    from pausegate.directory.roster import Group, map_group

    mapped = _checked(Group, {"name": name}, position, team, department, role)
    _change(map_group, name, mapped if mapped.places else None)
    typer.echo(f"{name}: {', '.join(mapped.places) or 'nothing'}.")


@directory.command()
def groups(as_json: AsJson = False) -> None:
    """List the groups that are mapped."""
    from pausegate.cli.printing import print_rows
    from pausegate.directory.roster import list_groups

    print_rows(reading(list_groups), ["name", "positions", "teams", "departments", "roles"], as_json)


def link(user: str, expires_in_minutes: Annotated[int, typer.Option(min=1, max=7 * 24 * 60)] = 60) -> None:
    """Print a link that signs USER in to the console, once."""
    from datetime import timedelta

    from pausegate.directory.sessions import create_link, link_to
    from pausegate.errors import SetupError
    from pausegate.settings import read_settings

    with reported():
        if not (public_url := read_settings().public_url):
            raise SetupError("Set PAUSEGATE_PUBLIC_URL to where people reach the API")
    typer.echo(link_to(public_url, changing(create_link, user, timedelta(minutes=expires_in_minutes))))


@token.command("create")
def create_user_token(user: str, expires_in_days: Days = None) -> None:
    """Print a new token for USER. It is stored hashed, and never shown again."""
    from pausegate.directory.tokens import create_token

    typer.echo(changing(create_token, user, expires_in_days))


@token.command("revoke")
def revoke_user_tokens(user: str) -> None:
    """Revoke every token, sign-in link and session of USER."""
    from pausegate.directory.tokens import revoke_tokens

    typer.echo(f"Revoked: {changing(revoke_tokens, user)}.")


@key.command("create")
def create_service_key(
    name: str,
    flow: Annotated[list[str] | None, typer.Option(help="A flow that it is for. Repeatable.")] = None,
    action: Annotated[
        list[str] | None,
        typer.Option(
            help="What it may do. Repeatable. By default: start, resume, signal, requests and records."
        ),
    ] = None,
    signal: Annotated[
        list[str] | None,
        typer.Option(help="A signal that it may send; without --action, it may do nothing else. Repeatable."),
    ] = None,
    submit_for_users: Annotated[
        bool, typer.Option("--submit-for-users", help="It may name a user as a run's submitter.")
    ] = False,
    expires_in_days: Days = None,
) -> None:
    """Print a new key for the service NAME. It is stored hashed, and never shown again."""
    from pausegate.directory.callers import Action
    from pausegate.directory.tokens import Scope, create_key
    from pausegate.interpreter.schema import suggest

    for unknown in set(action or ()) - set(Action):
        raise typer.BadParameter(f"there is no action '{unknown}'; {suggest(unknown, Action)}")
    scope = Scope(flow or (), list(map(Action, action or ())), signal or (), submit_for_users)
    typer.echo(changing(create_key, name, scope, expires_in_days))


@key.command("list")
def list_service_keys(as_json: AsJson = False) -> None:
    """List the keys, and what each may do."""
    from pausegate.cli.printing import print_rows
    from pausegate.directory.tokens import list_keys

    print_rows(reading(list_keys), ["name", "actions", "flows", "signals", "expiresAt"], as_json)


@key.command("revoke")
def revoke_service_keys(name: str) -> None:
    """Revoke every key of the service NAME."""
    from pausegate.directory.tokens import KEY_PREFIX

    revoke_user_tokens(KEY_PREFIX + name)


def _checked(model: Any, known: dict[str, Any], *places: list[str] | None) -> Any:
    from pausegate.directory.roster import KINDS
    from pausegate.errors import ValidationFailed
    from pausegate.interpreter.schema import checked

    read, faults = checked(
        model, known | {f"{kind}s": names or [] for kind, names in zip(KINDS, places, strict=True)}
    )
    with reported():
        if read is None:
            raise ValidationFailed.of("It was refused", faults)
    return read


def _change(action: Any, *arguments: Any) -> Any:
    from pausegate.cli.administration import operator, with_context
    from pausegate.operations.people import change_directory

    with reported():
        return with_context(lambda context: change_directory(context, action, *arguments, by=operator()))
