"""Commands that act on the database directly, for whoever has its URL."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar

from pydantic import ValidationError
from sqlalchemy.ext.asyncio import AsyncConnection

from pausegate.cli.documents import DocumentError, read_document
from pausegate.cli.flow_files import located
from pausegate.directory.roster import Roster
from pausegate.errors import SetupError, StoreUnavailable, ValidationFailed
from pausegate.interpreter.schema import Strict, fault_of
from pausegate.records.declarations import Declarations
from pausegate.settings import Settings
from pausegate.store import schema
from pausegate.store.database import Database, describe

P = ParamSpec("P")
T = TypeVar("T")
Model = TypeVar("Model", bound=Strict)


def read_settings(**overrides: Any) -> Settings:
    try:
        return Settings(**overrides)
    except ValidationError as error:
        faults = map(fault_of, error.errors())
        raise SetupError(
            "; ".join(f"PAUSEGATE_{fault.path[0]}".upper() + f": {fault.message}" for fault in faults)
        ) from None


def read_directory(path: Path) -> Roster:
    return _read_model(path, Roster)


def read_objects(path: Path) -> Declarations:
    return _read_model(path, Declarations)


def _read_model(path: Path, model: type[Model]) -> Model:
    try:
        document = read_document(path)
        return model.model_validate(document.value)
    except DocumentError as error:
        raise ValidationFailed(located(path, error.line, error.problem)) from None
    except ValidationError as error:
        faults = map(fault_of, error.errors())
        lines = [
            located(path, document.line(fault.path), f"{fault.field}: {fault.message}") for fault in faults
        ]
        raise ValidationFailed("\n".join(lines)) from None


def upgrade_database() -> None:
    async def run() -> None:
        async with _database() as database:
            await schema.upgrade(database)

    asyncio.run(run())


def in_transaction(
    action: Callable[Concatenate[AsyncConnection, P], Awaitable[T]], *arguments: P.args, **named: P.kwargs
) -> T:
    async def run() -> T:
        async with _database() as database:
            await schema.require_current(database)
            async with database.transaction() as sql:
                return await action(sql, *arguments, **named)

    return asyncio.run(run())


@contextmanager
def outage_explained() -> Iterator[None]:
    """An operator at a terminal gets the cause, which callers of the API do not."""
    try:
        yield
    except StoreUnavailable as outage:
        raise SetupError(f"Cannot use the database: {describe(outage.__cause__)}") from None


@asynccontextmanager
async def _database() -> AsyncIterator[Database]:
    database = Database(read_settings().database_url)
    try:
        with outage_explained():
            yield database
    finally:
        await database.close()
