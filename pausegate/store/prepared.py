"""Statements that every run makes: built and compiled once by SQLAlchemy, then sent straight to the driver.

Building and executing a statement anew costs several times what the database spends on it. Everything
else uses SQLAlchemy as usual, on the same connection and in the same transaction.
"""

import sqlite3
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

import asyncpg
from sqlalchemy import ColumnElement, Executable, Table, bindparam, exc, update
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.dialects.postgresql.asyncpg import PGDialect_asyncpg
from sqlalchemy.ext.asyncio import AsyncConnection

from pausegate.store.database import driver_of, replacing

Row = dict[str, Any]
Insert = Callable[[Table], postgresql.Insert | sqlite.Insert]
_Convert = Callable[[Any], Any] | None

_DIALECTS: dict[str, tuple[Any, Insert]] = {
    "postgresql": (PGDialect_asyncpg(), postgresql.insert),  # type: ignore[no-untyped-call]
    "sqlite": (sqlite.dialect(), sqlite.insert),
}


class Prepared:
    """Values are given by the names of its `bindparam`s and, for a write, of the columns to set.

    A statement with ON CONFLICT is given as a function of the dialect's `insert`.
    """

    def __init__(self, statement: Executable | Callable[[Insert], Executable]) -> None:
        self.statement = statement

    async def rows(self, sql: AsyncConnection, /, **values: Any) -> list[Row]:
        plan = self._plan(sql, values)
        return [plan.read(row) for row in await _send(sql, plan.text, [plan.arguments(values)])]

    async def first(self, sql: AsyncConnection, /, **values: Any) -> Row | None:
        return next(iter(await self.rows(sql, **values)), None)

    async def column(self, sql: AsyncConnection, /, **values: Any) -> list[Any]:
        return [next(iter(row.values())) for row in await self.rows(sql, **values)]

    async def value(self, sql: AsyncConnection, /, **values: Any) -> Any:
        return next(iter(await self.column(sql, **values)), None)

    async def run(self, sql: AsyncConnection, /, *each: Mapping[str, Any]) -> None:
        """Once for each set of values, in one round trip."""
        if each:
            plan = self._plan(sql, each[0])
            await _send(sql, plan.text, [plan.arguments(values) for values in each])

    def _plan(self, sql: AsyncConnection, values: Mapping[str, Any]) -> "_Plan":
        compiled, lists = _compile(self, sql.dialect.name, tuple(values))
        return _lay_out(compiled, tuple(values), tuple((name, len(values[name])) for name in lists))


def among(column: ColumnElement[Any], name: str) -> ColumnElement[bool]:
    """IN a list, which is given as `name`."""
    return column.in_(bindparam(name, expanding=True))


@cache
def adding(table: Table) -> Prepared:
    return Prepared(table.insert())


@cache
def adding_new(table: Table) -> Prepared:
    """Returns the id, unless a key was taken."""
    return Prepared(lambda insert: insert(table).on_conflict_do_nothing().returning(table.c.id))


@cache
def putting(table: Table) -> Prepared:
    return Prepared(lambda insert: replacing(insert(table)))


@cache
def changing(table: Table) -> Prepared:
    """The row whose id is given as `row`."""
    return Prepared(update(table).where(table.c.id == bindparam("row")))


@dataclass(frozen=True)
class _Plan:
    text: str
    # Each as (name, place in its list or None, conversion). A constant is (None, value, conversion).
    slots: list[tuple[str | None, Any, _Convert]]
    columns: list[str]
    conversions: list[tuple[str, Callable[[Any], Any]]]

    def arguments(self, values: Mapping[str, Any]) -> list[Any]:
        found = []
        for name, place, convert in self.slots:
            value = place if name is None else values[name] if place is None else values[name][place]
            found.append(convert(value) if convert else value)
        return found

    def read(self, stored: Sequence[Any]) -> Row:
        row = dict(zip(self.columns, stored, strict=True))
        for name, convert in self.conversions:
            row[name] = convert(row[name])
        return row


@lru_cache(maxsize=512)
def _compile(prepared: Prepared, dialect_name: str, names: tuple[str, ...]) -> tuple[Any, list[str]]:
    dialect, insert = _DIALECTS[dialect_name]
    statement: Any = prepared.statement(insert) if callable(prepared.statement) else prepared.statement
    compiled = statement.compile(dialect=dialect, column_keys=list(names))
    return compiled, [name for name in names if compiled.binds[name].expanding]


@lru_cache(maxsize=512)
def _lay_out(compiled: Any, names: tuple[str, ...], lengths: tuple[tuple[str, int], ...]) -> _Plan:
    dialect, blanks = compiled.dialect, {name: [None] * length for name, length in lengths}
    state = compiled.construct_expanded_state(dict.fromkeys(names) | blanks)
    origins = {
        part: (name, place)
        for name, parts in state.parameter_expansion.items()
        for place, part in enumerate(parts)
    }
    slots: list[tuple[str | None, Any, _Convert]] = []
    for part in state.positiontup:
        name, place = origins.get(part, (part, None))
        convert = compiled.binds[name].type.dialect_impl(dialect).bind_processor(dialect)
        slots.append((name, place, convert) if name in names else (None, state.parameters[part], convert))
    types = {
        name: column.type.dialect_impl(dialect)
        for name, column in compiled.statement.exported_columns.items()
    }
    conversions = [
        (name, convert) for name in types if (convert := types[name].result_processor(dialect, None))
    ]
    return _Plan(state.statement, slots, list(types), conversions)


async def _send(sql: AsyncConnection, text: str, each: list[list[Any]]) -> Sequence[Any]:
    driver = driver_of(sql)
    try:
        if len(each) > 1:
            await driver.executemany(text, each)
            return ()
        is_sqlite = sql.dialect.name == "sqlite"
        rows: Sequence[Any] = await (
            driver.execute_fetchall(text, each[0]) if is_sqlite else driver.fetch(text, *each[0])
        )
    except (asyncpg.IntegrityConstraintViolationError, sqlite3.IntegrityError) as error:
        raise exc.IntegrityError(text, None, error) from error
    return rows
