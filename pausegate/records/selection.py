"""Compiles filters and sort orders to SQL. Every name and value is a bound parameter."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from sqlalchemy import ColumnElement, and_, exists, false, func, not_, or_, select, true

from pausegate.interpreter.filter_syntax import AllOf, AnyOf, Comparison, Condition, Not
from pausegate.records.contract import Sort
from pausegate.records.encoding import AFTER_ALL, TEXT, digest, digest_range, folded, sortable
from pausegate.store.tables import record_values, records

_values = record_values.c
_RANGES = ("$gt", "$gte", "$lt", "$lte", "$between", "$startsWith")


@dataclass(frozen=True)
class Selection:
    object_name: str
    condition: AllOf
    is_sqlite: bool

    @property
    def only_id(self) -> str | None:
        match self.condition.parts:
            case [Comparison("id", "$in", [str() as record_id])]:
                return record_id
        return None

    @cached_property
    def _is_by_id(self) -> bool:
        return any(map(_names_ids, self.condition.parts))

    def clause(self) -> ColumnElement[bool]:
        leader = self._leader()
        clauses = [self._clause(part) for part in self.condition.parts if part is not leader]
        if leader:
            clauses.append(records.c.serial.in_(select(_values.record).where(self._rows_of(leader))))
        return and_(records.c.object == self.object_name, *clauses)

    def _leader(self) -> Comparison | None:
        """The comparison whose matches are looked up first. SQLite would not start from an EXISTS."""
        required = [part for part in self.condition.parts if isinstance(part, Comparison)]
        if self._is_by_id:
            return None
        equalities = [part for part in required if part.operator == "$in"]
        ranges = [part for part in required if part.operator in _RANGES]
        return next(iter(equalities + ranges), None)

    def _clause(self, condition: Condition) -> ColumnElement[bool]:
        match condition:
            case AllOf(parts):
                return and_(true(), *map(self._clause, parts))
            case AnyOf(parts):
                return or_(false(), *map(self._clause, parts))
            case Not(part):
                return not_(self._clause(part))
        if _names_ids(condition):
            return records.c.id.in_([value for value in condition.operand if isinstance(value, str)])
        return exists().where(_values.record == records.c.serial, self._rows_of(condition))

    def _rows_of(self, comparison: Comparison) -> ColumnElement[bool]:
        rows = and_(_values.field == comparison.field, self._test(comparison))
        # Without the object, the index of values is of no use, so no planner can prefer it to the id.
        return rows if self._is_by_id else and_(_values.object == self.object_name, rows)

    def _test(self, comparison: Comparison) -> ColumnElement[bool]:
        operator, operand = comparison.operator, comparison.operand
        if operator == "$exists":
            return true()
        if operator == "$in":
            return _values.digest.in_([digest(sortable(value)) for value in operand])
        if operator in _RANGES:
            low, high = _range(operator, operand)
            return and_(
                _values.digest.between(*digest_range(low, high)), _values.value >= low, _values.value < high
            )
        is_text = _values.digest.between(TEXT, TEXT + AFTER_ALL)
        if not operand:
            return is_text
        if operator == "$endsWith":
            ending: bytes = operand.encode()
            return is_text & (
                func.substr(_values.value, func.length(_values.value) - (len(ending) - 1)) == ending
            )
        position = func.instr if self.is_sqlite else func.pg_catalog.position
        if operator == "$icontains":
            return is_text & (position(func.coalesce(_values.folded, _values.value), folded(operand)) > 0)
        return is_text & (position(_values.value, operand.encode()) > 0)


def _names_ids(condition: Condition) -> bool:
    return isinstance(condition, Comparison) and (condition.field, condition.operator) == ("id", "$in")


def _range(operator: str, operand: Any) -> tuple[bytes, bytes]:
    """From the first bound up to, but without, the second. It never leaves the operand's type."""
    if operator == "$between":
        return sortable(operand[0]), sortable(operand[1]) + b"\0"
    value = sortable(operand)
    first, just_after, end = value[:1], value + b"\0", value[:1] + AFTER_ALL
    return {
        "$gt": (just_after, end),
        "$gte": (value, end),
        "$lt": (first, value),
        "$lte": (first, just_after),
        "$startsWith": (value, value + AFTER_ALL),
    }[operator]


def ordering(order: Sequence[Sort]) -> list[ColumnElement[Any]]:
    """Null is the lowest value, and age settles ties."""
    keys: list[ColumnElement[Any]] = []
    for field, descending in order:
        own_value = select(_values.value).where(_values.record == records.c.serial, _values.field == field)
        value = own_value.scalar_subquery()
        keys.append(value.desc().nulls_last() if descending else value.asc().nulls_first())
    return [*keys, records.c.serial]
