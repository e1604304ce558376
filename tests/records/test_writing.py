import asyncio
from decimal import Decimal

import pytest

from pausegate.errors import DuplicateRecord, PausegateError, PayloadTooLarge, ValidationFailed
from pausegate.interpreter.values import encode
from pausegate.records import rows, sql_store


def race(orders, method, attempts):
    async def attempt(sql, arguments):
        outcome = await getattr(orders.store, method)(sql, orders.actor, orders.name, *arguments)
        await asyncio.sleep(0.02)  # The others reach the row while this one still holds it.
        return outcome

    async def all_at_once():
        racing = (orders.in_transaction(attempt, arguments) for arguments in attempts)
        return await asyncio.gather(*racing, return_exceptions=True)

    return orders.run(all_at_once())


def test_numbers_and_key_order_come_back_as_they_came_in(orders):
    fields = {"z": Decimal("19.990"), "n": 2**63 + 1, "a": {"y": [Decimal("0.10")], "b": None}}
    orders.add({"id": "one", **fields})

    assert encode(orders.find(fields=list(fields))) == encode([{"id": "one", **fields}])


def test_stamps_cannot_be_forged(orders):
    forged = {"created_by": "admin", "created_at": "1999", "updated_at": "1999"}
    [created] = orders.add(forged)
    [change] = orders.used_by("outsider", open_objects=True).call("update", {}, created | forged)

    assert change.record["created_by"] == "clerk"
    assert "2000" < change.record["created_at"] == created["created_at"] <= change.record["updated_at"]


def test_an_update_merges_and_null_clears_a_field(orders):
    before, other = orders.add({"title": "Desk", "note": "n", "amount": 1}, {"note": "n"})

    [change] = orders.call("update", {"id": before["id"]}, {"note": None, "amount": 2})

    assert (change.operation, change.previous) == ("update", before)
    assert (change.record["title"], change.record["note"]) == ("Desk", None)
    assert orders.find({"note": None, "amount": 2}) == [change.record]
    assert orders.find({"$or": [{"note": "n"}, {"amount": 1}]}) == [other]


def test_a_deleted_record_leaves_no_value_behind(orders):
    orders.declare(unique=["number"])
    kept, removed = orders.add({"number": 1}, {"id": "gone", "number": 2})

    [change] = orders.call("delete", {"number": 2})
    orders.add({"id": "gone"})

    assert (change.operation, change.record, change.previous) == ("delete", removed, removed)
    assert orders.find({"number": {"$exists": True}}) == [kept]
    assert orders.add({"number": 2})


def test_a_write_stays_within_its_object(orders):
    others = orders.another()
    theirs = others.add({"id": "one", "n": 1})
    orders.add({"id": "one", "n": 1})

    assert len(orders.call("update", {"id": "one"}, {"n": 2})) == len(orders.call("delete", {})) == 1
    assert orders.call("update", {"id": "one"}, {"n": 3}) == orders.call("delete", {"n": 1}) == []
    assert others.find({"n": 1}) == theirs


@pytest.mark.parametrize(
    ("method", "arguments", "refusal"),
    [
        ("create", [{"id": "a"}], DuplicateRecord),
        ("create", [{"id": "a", "number": 9}], DuplicateRecord),
        ("create", [{"number": Decimal("1.0")}], DuplicateRecord),
        ("update", [{"id": "b"}, {"number": 1, "note": "x"}], DuplicateRecord),
        ("update", [{}, {"number": 7}], DuplicateRecord),
        ("update", [{"id": "b"}, {"id": "c"}], ValidationFailed),
        ("update", [{}, {"note": "x" * rows.MAX_RECORD_BYTES}], PayloadTooLarge),
        ("create", [{f"f{number}": 1 for number in range(rows.MAX_FIELDS)}], PayloadTooLarge),
        *[("create", [{"id": bad}], ValidationFailed) for bad in (7, "", "x" * 256, "a/b", "..")],
        *[("create", [{bad: 1}], ValidationFailed) for bad in ("", "$ne", "x" * 129, "\0")],
        *[("create", [{"a": bad}], ValidationFailed) for bad in ("\0", ["\ud800"], Decimal("NaN"))],
        ("create", [[]], ValidationFailed),
    ],
)
def test_a_refused_write_leaves_nothing_and_the_transaction_goes_on(orders, method, arguments, refusal):
    orders.declare(unique=["number"])
    before = orders.add({"id": "a", "number": 1}, {"id": "b", "number": 2})

    async def refused_then_accepted(sql):
        with pytest.raises(refusal):
            await getattr(orders.store, method)(sql, orders.actor, orders.name, *arguments)
        return await orders.store.create(sql, orders.actor, orders.name, {"number": 7})

    change = orders.transact(refused_then_accepted)

    assert orders.find() == orders.find({"number": {"$in": [1, 2, 7]}}) == [*before, change.record]


def test_a_write_is_undone_with_its_callers_transaction(orders):
    orders.declare(unique=["number"])

    async def abandoned(sql):
        await orders.store.create(sql, orders.actor, orders.name, {"number": 1})
        raise PausegateError("abandoned")

    with pytest.raises(PausegateError, match="abandoned"):
        orders.transact(abandoned)
    assert orders.find() == []


def test_the_longest_names_and_values_fit_the_indexes(orders):
    def incompressible(length):
        return "".join(chr(0x10000 + number * 7919 % 0xFFFFF) for number in range(length))

    field, value = incompressible(128), incompressible(20_000)
    orders.name = orders.name.ljust(128, "x")
    orders.declare(unique=[field])
    first, _ = orders.add({"id": incompressible(255), field: value}, {field: value + "!"})

    assert orders.find({field: value}) == [first]


def test_too_much_at_once_is_refused_rather_than_cut_short(orders, monkeypatch):
    before = orders.add(*[{"n": number} for number in range(3)])
    for module, limit, most, attempt in [
        (sql_store, "MAX_ROWS_WRITTEN", 2, lambda: orders.call("delete", {})),
        (rows, "MAX_VALUES_WRITTEN", 5, lambda: orders.call("update", {}, {"n": 1})),
        (rows, "MAX_BYTES_AT_ONCE", 1000, lambda: orders.call("update", {}, {"n": "x" * 400})),
        (rows, "MAX_BYTES_AT_ONCE", 200, lambda: orders.call("delete", {})),
        (rows, "MAX_BYTES_AT_ONCE", 200, orders.find),
    ]:
        with monkeypatch.context() as patch, pytest.raises(PayloadTooLarge):
            patch.setattr(module, limit, most)
            attempt()

    assert orders.find() == before


def test_simultaneous_updates_lose_no_write(orders):
    orders.add({"id": "one", "tag": "t"})
    filters = [{"id": "one"}, {"tag": "t"}] * 3

    race(orders, "update", [(where, {f"f{number}": number}) for number, where in enumerate(filters)])

    [record] = orders.find({f"f{number}": number for number in range(6)})
    assert [record[f"f{number}"] for number in range(6)] == list(range(6))


@pytest.mark.parametrize("where", [{"id": "one", "stage": "open"}, {"stage": "open"}])
def test_only_one_of_several_guarded_updates_wins(orders, where):
    orders.add({"id": "one", "stage": "open"})

    outcomes = race(orders, "update", [(where, {"stage": "paid"})] * 6)

    assert sorted(map(len, outcomes)) == [0, 0, 0, 0, 0, 1]


@pytest.mark.parametrize("fields", [{"id": "one"}, {"number": 1}])
def test_only_one_of_several_simultaneous_duplicates_is_created(orders, fields):
    orders.declare(unique=["number"])

    outcomes = race(orders, "create", [(fields,)] * 6)

    assert sum(isinstance(outcome, DuplicateRecord) for outcome in outcomes) == 5
    assert orders.call("count", {}) == 1
