import pytest
from sqlalchemy import text

from pausegate.errors import FilterTooSlow, StoreUnavailable
from pausegate.records import sql_store
from pausegate.records.contract import Query
from tests.rig.flows import attempt, flow, node
from tests.rig.slow_searches import NOTES, SLOW


@pytest.mark.parametrize("method", ["find", "count", "update", "delete"])
def test_a_slow_filter_is_stopped_and_its_transaction_goes_on(orders, monkeypatch, method):
    monkeypatch.setattr(sql_store, "SEARCH_SECONDS", 0.01)
    orders.add(*NOTES)
    arguments = {"find": [Query(SLOW)], "update": [SLOW, {"seen": True}]}.get(method, [SLOW])

    async def between_two_writes(sql):
        await orders.store.create(sql, orders.actor, orders.name, {"id": "before"})
        with pytest.raises(FilterTooSlow, match=orders.name):
            await getattr(orders.store, method)(sql, orders.actor, orders.name, *arguments)
        await orders.store.create(sql, orders.actor, orders.name, {"id": "after"})

    orders.transact(between_two_writes)

    monkeypatch.undo()
    assert orders.ids()[len(NOTES) :] == ["before", "after"]


def test_on_postgres_the_limit_ends_with_the_search_and_a_held_lock_is_an_outage(orders, monkeypatch):
    if not orders.database.is_postgres:
        pytest.skip("only PostgreSQL locks rows: run with --database postgres")
    orders.add({"id": "held", "tag": "A"})

    async def search_then_hold(sql):
        await orders.store.count(sql, orders.actor, orders.name, {"tag": "A"})
        limits = text("SELECT current_setting('statement_timeout'), current_setting('lock_timeout')")
        assert (await sql.execute(limits)).one() == ("0", "0")

        await orders.store.hold(sql, orders.name, "held")
        monkeypatch.setattr(sql_store, "SEARCH_SECONDS", 2)
        with pytest.raises(StoreUnavailable):
            await orders.in_transaction(orders.store.delete, orders.actor, orders.name, {"tag": "A"})

    orders.transact(search_then_hold)


def test_a_filter_that_is_slow_twice_fails_the_run_past_its_handlers(new_stack):
    stack = new_stack(PAUSEGATE_SETUP="tests.rig.impatient:SETUP").start()
    name = stack.declare()
    for fields in NOTES:
        stack.api.add(name, **fields)

    run = stack.api.start(flow(attempt("guarded", node("look", "get_record", objectName=name, filter=SLOW))))

    assert run.first.refusal == (400, "FLOW_FAILED")
    assert f"Searching '{name}' took more than" in run.first.error["message"]
    # The worker's third search is stopped too, and its fourth is not.
    stack.api.post("admin", "/operations/retry", {"runIds": [run.id], "reason": "Mended"})
    run.reaches("completed")
    assert stack.api.post("admin", f"/data/{name}/query", {"where": SLOW}).refusal == (422, "FILTER_TOO_SLOW")
