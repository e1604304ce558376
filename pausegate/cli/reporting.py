"""Turns a refusal into one line and exit status 1."""

from collections.abc import Iterator
from contextlib import contextmanager

import typer


@contextmanager
def reported() -> Iterator[None]:
    from pausegate.errors import PausegateError

    try:
        yield
    except* PausegateError as failures:
        error: BaseException = failures
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        typer.echo(f"Error: {error}", err=True)
        raise SystemExit(1) from None
