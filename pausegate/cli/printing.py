"""Tables for people, and JSON for scripts."""

from collections.abc import Sequence

import typer
from rich.console import Console
from rich.table import Column, Table

from pausegate.interpreter.expressions import as_text
from pausegate.interpreter.values import Json, JsonObject, indented


def print_json(value: Json) -> None:
    typer.echo(indented(value))


def print_rows(rows: Sequence[JsonObject], keys: Sequence[str], as_json: bool) -> None:
    if as_json:
        return print_json(rows)
    # The first column is what the next command needs, so it is never broken.
    table = Table(
        *(Column(key, no_wrap=key == keys[0], overflow="fold") for key in keys), box=None, pad_edge=False
    )
    for row in rows:
        table.add_row(*(printable(_cell(row.get(key))) for key in keys))
    return Console(markup=False, highlight=False, emoji=False).print(table if rows else "There are none.")


def _cell(value: Json) -> str:
    return ", ".join(map(as_text, value)) if isinstance(value, list) else as_text(value)


def printable(text: str) -> str:
    """Other people's words must not steer the terminal."""
    return "".join(character if character.isprintable() else " " for character in text)


def print_page(
    rows: Sequence[JsonObject], keys: Sequence[str], next_cursor: str | None, as_json: bool
) -> None:
    print_rows(rows, keys, as_json)
    if next_cursor and not as_json:
        typer.echo(f"There are more: --cursor {next_cursor}")


def print_status(run_id: str | None, status: str, error: str | None) -> None:
    typer.echo(printable(f"{run_id or 'The run'} is {status}. {error or ''}".rstrip()))
