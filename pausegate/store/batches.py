"""Reading in batches, so that memory stays flat however many rows there are."""

from collections.abc import AsyncIterator, Sequence
from typing import Any

from sqlalchemy import Column, ColumnElement, RowMapping, Select, tuple_

from pausegate.store.database import Opening

BATCH = 1000


async def batches(
    reading: Opening, query: Select[*tuple[Any, ...]], order: Sequence[Column[Any]], size: int = BATCH
) -> AsyncIterator[Sequence[RowMapping]]:
    after: list[ColumnElement[bool]] = []
    while True:
        async with reading() as sql:
            rows = (await sql.execute(query.where(*after).order_by(*order).limit(size))).mappings().all()
        yield rows
        if len(rows) < size:
            return
        after = [tuple_(*order) > tuple(rows[-1][column] for column in order)]
