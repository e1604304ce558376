"""Turns a refusal into one line and exit status 1."""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import typer

T = TypeVar("T")


@contextmanager
def reported() -> Iterator[None]:
    from pausegate.errors import PausegateError

    try:
        yield
    except PausegateError as error:
        from pausegate.cli.printing import printable

        typer.echo("\n".join(map(printable, f"Error: {error}".split("\n"))), err=True)
        raise SystemExit(1) from None


def reading(action: Callable[..., Awaitable[T]], *arguments: Any) -> T:
    """Run `action` on a snapshot of the database."""
    from pausegate.cli.administration import in_snapshot

    with reported():
        return in_snapshot(action, *arguments)


def changing(action: Callable[..., Awaitable[T]], *arguments: Any) -> T:
    """Run `action` in a transaction, as the operator at this terminal."""
    from pausegate.cli.administration import in_transaction

    with reported():
        return in_transaction(action, *arguments)
