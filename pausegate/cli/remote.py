"""What the commands that call the API share."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from pausegate.cli.reporting import reported

if TYPE_CHECKING:
    from pausegate.client import Client, Result

DEV_TARGET = Path(".pausegate/target.json")

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, for scripts.")]
AsUser = Annotated[
    str | None, typer.Option("--as", help="A user of the `pausegate dev` that runs in this folder.")
]
Values = Annotated[str, typer.Option(help="A JSON object, or @file.")]
Reason = Annotated[str, typer.Option(help="Goes into the audit log.")]
WaitingSince = Annotated[datetime | None, typer.Option(help="In local time.")]
Cursor = Annotated[str | None, typer.Option(help="From the page before.")]
Key = Annotated[str | None, typer.Option("--idempotency-key", help="Makes it safe to repeat the command.")]


@contextmanager
def calling(user: str | None, doing: str = "Waiting for Pausegate") -> Iterator["Client"]:
    """A client for PAUSEGATE_URL and PAUSEGATE_TOKEN, or for the local dev server."""
    import httpx
    from rich.console import Console

    from pausegate.client import Client
    from pausegate.errors import SetupError, ValidationFailed

    with reported():
        url, token = os.environ.get("PAUSEGATE_URL"), os.environ.get("PAUSEGATE_TOKEN")
        if user or not url:
            url = token = None
            with suppress(FileNotFoundError):
                target = json.loads(DEV_TARGET.read_bytes())
                url, token = target["url"], target["tokens"].get(user := user or "admin")
                if not token:
                    raise SetupError(f"`pausegate dev` has no user '{user}'; see {DEV_TARGET}")
        if not (url and token):
            raise SetupError(
                "Set PAUSEGATE_URL and PAUSEGATE_TOKEN, or run this in the folder of a `pausegate dev`"
            )
        try:
            with Client(url, token.strip()) as client, Console(stderr=True).status(doing):
                yield client
        except (httpx.TransportError, httpx.InvalidURL) as error:
            raise SetupError(f"No answer from {url}: {error}") from None
        except ValueError as error:
            raise ValidationFailed(str(error)) from None


def read_values(text: str) -> dict[str, Any]:
    from pausegate.errors import ValidationFailed
    from pausegate.interpreter import values

    try:
        if text.startswith("@"):
            from pausegate.cli.files import read_file  # it brings the whole flow schema

            read = read_file(Path(text[1:])).value
        else:
            read = values.parse(text)
    except (values.BadValueError, ValidationFailed) as error:
        raise typer.BadParameter(str(error)) from None
    if not isinstance(read, dict):
        raise typer.BadParameter("it must be a JSON object")
    return read


def print_result(result: "Result", as_json: bool) -> None:
    from pausegate.cli.printing import print_json, print_rows, print_status

    if as_json:
        return print_json({"status": result.status, **plain(result)})
    print_status(result.run_id, result.status, result.error)
    if result.waiting_for:
        print_rows(plain(result.waiting_for), ["nodeId", "kind", "signal", "requestId", "problem"], False)
    return print_json(result.output) if result.output else None


def plain(value: Any) -> Any:
    from pausegate.interpreter.values import decode, encode

    return decode(encode(value))
