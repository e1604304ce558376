"""`pausegate dev`: everything in one process on loopback, kept in one folder."""

import asyncio
import base64
import json
import secrets
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

import typer
from filelock import FileLock
from sqlalchemy import URL
from sqlalchemy.ext.asyncio import AsyncConnection

from pausegate.api.server import listen, serve
from pausegate.approvals.reseating import follow_directory
from pausegate.audit.signing import Signer
from pausegate.cli.administration import outage_explained, save_connections
from pausegate.cli.embedded_temporal import HOST, embedded_temporal
from pausegate.cli.files import read_flow_folder, read_model
from pausegate.cli.processes import run_until_stopped
from pausegate.cli.temporal_binary import temporal_binary
from pausegate.connections.definition import Connections
from pausegate.directory.roster import Roster, active_user_ids, apply_roster
from pausegate.directory.sessions import create_link, link_to
from pausegate.directory.tokens import authenticate, create_token
from pausegate.errors import SetupError
from pausegate.flows import catalog
from pausegate.interpreter.flow import Flow
from pausegate.records.declarations import Declarations, apply_declarations
from pausegate.runs.context import Context, open_context
from pausegate.runs.relay import relay
from pausegate.settings import read_settings
from pausegate.setup import load_setup
from pausegate.store import schema
from pausegate.store.chores import alongside
from pausegate.worker.process import work

ACTOR = "cli:dev"
LOOPBACK = ["127.0.0.0/8", "::1/128"]
LINKS_SHOWN = 20
FIRST_USERS = {"users": [{"id": "admin", "name": "Admin", "roles": ["admin"]}]}


def run_dev(
    data_dir: Path,
    port: int,
    flows_dir: Path | None,
    directory_file: Path | None,
    objects_file: Path | None,
    connections_file: Path | None,
    database_url: str | None,
    ui_port: int | None,
) -> None:
    setup = load_setup()
    flows = read_flow_folder(flows_dir, objects_file, directory_file, connections_file) if flows_dir else []
    declared = read_model(objects_file, Declarations) if objects_file else None
    connections = (
        read_model(connections_file, Connections) if connections_file else Connections(connections=[])
    )
    roster = read_model(directory_file, Roster) if directory_file else None
    sqlite = URL.create("sqlite", database=str(data_dir.resolve() / "pausegate.db")).render_as_string()
    settings = read_settings(database_url=database_url or sqlite)
    target = data_dir / "target.json"
    listener = listen(HOST, port)
    url = f"http://{HOST}:{listener.getsockname()[1]}"
    try:
        data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise SetupError(f"Cannot create {data_dir}: {error.strerror}") from None
    own = {
        "allowed_networks": [*settings.allowed_networks, *LOOPBACK],
        "public_url": settings.public_url or url,
        "temporal_ui_url": f"http://{HOST}:{ui_port}" if ui_port else "",
        "encryption_keys": settings.encryption_keys or [_kept_secret(data_dir / "encryption-key.json")],
        "signing_key": settings.signing_key or _kept_secret(data_dir / "signing-key.json"),
    }
    settings = read_settings(**vars(settings) | own)
    (data_dir / "public-key.pem").write_text(Signer(settings.signing_key).pem)

    async def main(stop: asyncio.Event) -> None:
        async with (
            embedded_temporal(data_dir, ui_port=ui_port) as temporal,
            open_context(settings, temporal, setup=setup, open_objects=True) as context,
        ):
            target.unlink(missing_ok=True)  # left by a process that was killed
            with outage_explained():
                tokens = await _prepare(context, roster, declared, flows, data_dir / "tokens.json")
                await save_connections(context, connections)
                links = await _links(context, list(tokens)[:LINKS_SHOWN])
            polling = asyncio.Event()

            async def announce() -> None:
                await polling.wait()
                _write_private(target, {"url": url, "temporal": temporal, "tokens": tokens})
                typer.echo(f"Pausegate is ready at {url}. Tokens for {', '.join(tokens)} are in {target}.")
                typer.echo("\n".join(["Sign in to the console as:", *links]))

            async with alongside(relay(context), announce()):
                await asyncio.gather(serve(context, listener, stop), work(context, temporal, polling, stop))
            target.unlink(missing_ok=True)

    _run(main)


def run_temporal(data_dir: Path, port: int, ui_port: int | None) -> None:
    async def main(stop: asyncio.Event) -> None:
        async with embedded_temporal(data_dir, port=port, ui_port=ui_port) as address:
            typer.echo(f"Temporal is ready at {address}.")
            await stop.wait()

    _run(main)


def _run(main: Callable[[asyncio.Event], Awaitable[None]]) -> None:
    # A first download may take long, and up to here Ctrl-C still ends the process at once.
    asyncio.run(temporal_binary())
    run_until_stopped(main, "pausegate-dev", is_for_people=True)


async def _prepare(
    context: Context, roster: Roster | None, declared: Declarations | None, flows: Sequence[Flow], kept: Path
) -> dict[str, str]:
    await schema.upgrade(context.database)
    async with context.database.transaction() as sql:
        if roster or not await active_user_ids(sql):
            await apply_roster(sql, roster or Roster.model_validate(FIRST_USERS), by=ACTOR)
        if declared:
            await apply_declarations(sql, declared, by=ACTOR)
        for flow in flows:
            await catalog.publish(sql, flow, ACTOR)
        tokens = await _tokens(sql, kept)
    _write_private(kept, tokens)
    await follow_directory(context)
    return tokens


async def _links(context: Context, user_ids: list[str]) -> list[str]:
    """They work more than once, so that one browser can switch between the users."""
    width, url = max(map(len, user_ids)), context.settings.public_url
    async with context.database.transaction() as sql:
        made = {
            name: await create_link(sql, name, timedelta(days=7), "standing_link", by=ACTOR)
            for name in user_ids
        }
    return [f"  {name:{width}}  {link_to(url, secret)}" for name, secret in made.items()]


async def _tokens(sql: AsyncConnection, kept: Path) -> dict[str, str]:
    """A token for each user: the one from the last start where it still works, so that clients carry on."""
    earlier: dict[str, str] = {}
    with suppress(FileNotFoundError):
        earlier = json.loads(kept.read_bytes())
    tokens = {}
    for user_id in await active_user_ids(sql):
        still_works = user_id in earlier and await authenticate(sql, earlier[user_id])
        tokens[user_id] = earlier[user_id] if still_works else await create_token(sql, user_id, by=ACTOR)
    return tokens


def _kept_secret(path: Path) -> str:
    # Of two processes that start together, one must not go on with a key that the other has replaced.
    with FileLock(path.with_suffix(".lock")):
        if not path.exists():
            _write_private(path, base64.b64encode(secrets.token_bytes(32)).decode())
    return str(json.loads(path.read_bytes()))


def _write_private(path: Path, content: object) -> None:
    """Readable by its owner only, and never seen half written."""
    draft = path.with_suffix(".tmp")
    draft.touch(mode=0o600)
    draft.write_text(json.dumps(content, indent=2) + "\n")
    draft.replace(path)
