from functools import partial

import pytest
from pydantic import ValidationError

from pausegate.errors import (
    DuplicateRecord,
    InvalidFilter,
    ObjectNotFound,
    PermissionDenied,
    ValidationFailed,
)
from pausegate.records.declarations import Declarations, apply_declarations

ATTEMPTS = {
    "find": lambda records: records.find(),
    "count": lambda records: records.call("count", {}),
    "create": lambda records: records.add({}),
    "update": lambda records: records.call("update", {}, {}),
    "delete": lambda records: records.call("delete", {}),
}


def allowed(records, refusal=PermissionDenied):
    def succeeds(attempt):
        try:
            attempt(records)
        except refusal:
            return False
        return True

    return {name for name, attempt in ATTEMPTS.items() if succeeds(attempt)}


def test_an_undeclared_object_is_refused_even_to_admins_and_the_system(orders):
    assert allowed(orders.used_by("admin"), ObjectNotFound) == set()
    assert allowed(orders.used_by(None, is_system=True), ObjectNotFound) == set()


def test_open_objects_are_open_to_users_but_not_to_keys_or_to_nobody(orders):
    assert allowed(orders.used_by("outsider", open_objects=True)) == set(ATTEMPTS)
    assert allowed(orders.used_by("key:portal", open_objects=True)) == set()
    assert allowed(orders.used_by(None, open_objects=True)) == set()


@pytest.mark.parametrize("name", ["", "Order", "a\0", "a\n", "\ud800", "x" * 129])
def test_not_any_text_can_name_an_open_object(orders, name):
    orders.name = name

    assert allowed(orders, ObjectNotFound) == set()


def test_a_declaration_with_no_grant_admits_only_admins_and_the_system(orders):
    orders.declare(read=[], write=[])

    assert allowed(orders.used_by("admin")) == allowed(orders.used_by(None, is_system=True)) == set(ATTEMPTS)
    assert allowed(orders.used_by("clerk", open_objects=True)) == set()


@pytest.mark.parametrize(
    ("grantee", "admitted", "refused"),
    [
        ("everyone", "outsider", "key:portal"),
        ("everyone", "clerk", "someone_who_left"),
        ("user:clerk", "clerk", "outsider"),
        ("position:finance", "clerk", "outsider"),
        ("team:payables", "clerk", "outsider"),
        ("department:accounts", "clerk", "outsider"),
        ("team:finance", "admin", "clerk"),
        ("key:portal", "key:portal", "key:other"),
    ],
)
def test_a_grant_admits_only_those_it_names(orders, grantee, admitted, refused):
    orders.declare(read=[grantee], write=[grantee])

    assert allowed(orders.used_by(admitted)) == set(ATTEMPTS)
    assert allowed(orders.used_by(refused)) == set()


def test_a_writer_who_may_not_read_can_only_create(orders):
    orders.declare(read=["user:clerk"], write=["user:outsider"])

    assert allowed(orders.used_by("clerk")) == {"find", "count"}
    assert allowed(orders.used_by("outsider")) == {"create"}


def test_declared_fields_catch_a_misspelt_name(orders):
    orders.declare(fields=["amount", "note"])
    [record] = orders.add({"amount": 1})

    with pytest.raises(ValidationFailed, match="did you mean 'amount'"):
        orders.add({"amont": 1})
    with pytest.raises(InvalidFilter, match="did you mean 'amount'"):
        orders.call("delete", {"amont": {"$ne": 1}})
    assert orders.find({"created_by": "clerk"}) == [record]
    assert orders.transact(orders.store.with_declared_fields, orders.name, record) == record | {"note": None}


def test_uniqueness_covers_earlier_records_and_ends_with_its_declaration(orders):
    orders.add({"id": "a", "number": 1}, {"number": None}, {"number": None})
    orders.declare(unique=["number"])
    with pytest.raises(DuplicateRecord, match="number"):
        orders.add({"number": 1})

    orders.declare()
    orders.add({"id": "b", "number": 1})

    with pytest.raises(DuplicateRecord, match="records 'a' and 'b' share a value"):
        orders.declare(unique=["number"])


def test_removing_a_declaration_closes_the_object_and_keeps_its_records(orders):
    orders.declare()
    kept = orders.add({"n": 1})

    assert orders.transact(partial(apply_declarations, by="cli:test"), Declarations(objects=[])) == [
        orders.name
    ]
    assert allowed(orders.used_by("admin"), ObjectNotFound) == set()
    orders.declare()
    assert orders.used_by("clerk").find() == kept


@pytest.mark.parametrize(
    ("objects", "cause"),
    [
        ([{"name": "Order"}], "pattern"),
        ([{"name": "a", "reed": []}], "did you mean 'read'"),
        ([{"name": "a", "read": ["finance"]}], "position:<name>"),
        ([{"name": "a", "fields": ["$n"]}], "does not start with"),
        ([{"name": "a", "fields": ["number"], "unique": ["numbr"]}], "did you mean 'number'"),
        ([{"name": "a", "unique": ["created_at"]}], "the store itself"),
        ([{"name": "a"}, {"name": "a"}], "more than once"),
    ],
)
def test_a_bad_declaration_is_refused_with_its_cause(objects, cause):
    with pytest.raises(ValidationError, match=cause):
        Declarations.model_validate({"objects": objects})
