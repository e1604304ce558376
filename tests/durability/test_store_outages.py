import asyncio

import pytest
from sqlalchemy import select, text

from pausegate.store import tables
from pausegate.store.prepared import Prepared
from tests.rig.flows import approval, flow, mark, post, timer, wait
from tests.rig.processes import eventually


@pytest.fixture
def server(postgres):
    return postgres or pytest.skip("only PostgreSQL has a server to stop: run with --database postgres")


def assert_unavailable(*replies):
    for reply in replies:
        assert reply.refusal == (503, "STORE_UNAVAILABLE")
        assert reply.error["code"] == "STORE_UNAVAILABLE"
        assert int(reply.headers["retry-after"]) > 0


@pytest.fixture
def own_postgres(server):
    own = type(server)().start()
    yield own
    own.remove()


def test_a_stopped_database_gives_503_and_runs_go_on_when_it_is_back(own_postgres, new_stack, receiver):
    stack = new_stack(database_url=own_postgres.new_database(), PAUSEGATE_ANSWER_SECONDS=1).start()
    api = stack.api
    waiting, gated = api.start(flow(wait(), mark("after"))), api.start(flow(approval()))
    request = gated.request_path()
    waiting.pause()
    receiver.gate.clear()
    paying = api.start(flow(post("pay", receiver.url), mark("paid")))
    eventually(lambda: receiver.calls)
    napping = api.start(flow(timer("nap", "PT5S"), mark("woke")))
    napping.pause()

    own_postgres.crash()
    receiver.gate.set()
    assert_unavailable(
        waiting.resume(),
        waiting.cancel(),
        api.get("admin", waiting.path),
        api.get("admin", f"/automation/{waiting.flow}/runs/run_missing"),
        api.trigger(waiting.flow),
        api.post("clerk", f"{request}/approve", {}),
    )
    assert api.get(None, "/health").status == 200
    stack.server.kill()
    stack.server.start()
    assert_unavailable(waiting.resume())
    eventually(
        lambda: any(
            event.HasField("timer_fired_event_attributes")
            for event in stack.temporal.history(napping.id).events
        )
    )

    own_postgres.start()
    eventually(lambda: api.get("admin", waiting.path).status == 200)
    assert waiting.read()["status"] == "paused"
    assert waiting.resume().status in (200, 202)
    assert waiting.reaches("completed")["output"] == {"trail": "after;"}
    assert napping.reaches("completed")["output"] == {"trail": "woke;"}
    # The answer came while nothing could be stored, and was held rather than counted as unknown.
    assert paying.reaches("completed")["output"] == {"trail": "paid;"}
    assert len(receiver.calls) == 1


def test_a_database_that_hangs_gives_503(own_postgres, new_stack):
    stack = new_stack(database_url=own_postgres.new_database()).start()
    run = stack.api.start(flow(wait(), mark("after")))

    with own_postgres.frozen():
        assert_unavailable(run.resume())

    assert run.resume().data["output"] == {"trail": "after;"}


def test_pauses_that_cannot_be_read_give_503_and_never_404(new_stack):
    stack = new_stack().start()
    run = stack.api.start(flow(wait(), mark("after")))

    stack.sql("ALTER TABLE pausegate_pauses RENAME TO misplaced")
    assert_unavailable(run.resume(), stack.api.get("admin", run.path))
    stack.sql("ALTER TABLE misplaced RENAME TO pausegate_pauses")

    assert run.resume().data["output"] == {"trail": "after;"}


def test_a_statement_that_is_given_up_leaves_no_backend_waiting(postgres, new_stack):
    if not postgres:
        pytest.skip("only PostgreSQL has backends: run with --database postgres")
    locking = Prepared(select(tables.installation).with_for_update())

    async def lock(database):
        async with database.transaction() as sql:
            await locking.rows(sql)

    async def count_waiting(database):
        async with database.transaction() as holder:
            await locking.rows(holder)
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(lock(database), 0.5)
            return await holder.scalar(text("SELECT count(*) FROM pg_locks WHERE NOT granted"))

    assert new_stack().with_database(count_waiting) == 0
