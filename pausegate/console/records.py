"""A form for a record of the built-in store. Its fields have no types, so each takes that of its value."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Self

from pausegate.console.inputs import Input, require_readable, type_of
from pausegate.console.pages import Page
from pausegate.console.presenting import labels
from pausegate.errors import RecordNotFound
from pausegate.interpreter.values import JsonObject
from pausegate.records.contract import BUILT_IN_FIELDS, Actor, Query
from pausegate.runs.record_writes import RecordWriter


@dataclass(frozen=True)
class RecordForm:
    object_name: str
    record_id: str
    is_new: bool
    inputs: list[Input]

    @classmethod
    async def open(
        cls,
        page: Page,
        object_name: str,
        record_id: str,
        *,
        new_with: JsonObject | None = None,
        leave_out: Collection[str | None] = (),
    ) -> Self:
        """With `new_with`, the record may not exist yet."""
        store, actor = page.context.records, Actor(page.caller.id)
        async with page.context.database.read() as sql:
            await store.shape(sql, actor, object_name, "write")
            found = (
                []
                if new_with is not None
                else await store.find(sql, actor, object_name, Query({"id": record_id}, limit=1))
            )
            if not found and new_with is None:
                raise RecordNotFound(f"'{object_name}' has no record '{record_id}'")
            record = await store.with_declared_fields(sql, object_name, found[0] if found else new_with or {})
        names = labels(name for name in record if name not in (*BUILT_IN_FIELDS, *leave_out))
        inputs = [
            Input(name, names[name], type_of(record[name]) or "any", default=record[name]) for name in names
        ]
        return cls(object_name, record_id, not found, inputs)

    async def save(self, page: Page) -> None:
        """Only what they changed, so that someone else's edit in the meantime stands."""
        given = {each.name: each.take(page.form) for each in self.inputs}
        changed = [
            each
            for each in self.inputs
            if self.is_new or "\n".join(each.sent or ()) != page.form.get(f"was.{each.name}", "")
        ]
        require_readable(changed)
        fields = {each.name: given[each.name] for each in changed}
        async with page.context.transaction() as tx:
            writer = RecordWriter(tx, page.caller.as_user())
            if self.is_new:
                # It exists if the form has been sent before.
                if not await writer.update(self.object_name, {"id": self.record_id}, fields):
                    await writer.create(self.object_name, fields | {"id": self.record_id})
            elif fields:
                await writer.update(self.object_name, {"id": self.record_id}, fields)
