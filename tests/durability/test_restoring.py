"""Backups of the database and of Temporal, taken while they run, and restored to different moments."""

import sqlite3
import time
from contextlib import closing

import pytest

from tests.rig.flows import approval, flow, mark, post, subflow, timer, wait
from tests.rig.processes import eventually, start_all


def copy_sqlite(source, target):
    with closing(sqlite3.connect(source)) as one, closing(sqlite3.connect(target)) as other:
        one.backup(other)


@pytest.fixture
def back_up(postgres, tmp_path):
    """Returns the function that restores it."""

    def take(stack):
        dump, url = tmp_path / "backup", stack.database_url
        if postgres:
            postgres.run("pg_dump", "--format=custom", "--file", dump, url)
            return lambda: postgres.run("pg_restore", "--clean", "--dbname", url, dump)
        copy_sqlite(url.removeprefix("sqlite:///"), dump)
        return lambda: copy_sqlite(dump, url.removeprefix("sqlite:///"))

    return take


def stop(stack):
    stack.worker.kill()
    stack.server.kill()


def paying(receiver, *more):
    return flow(wait(), approval(), post("pay", receiver.url, body={}), *more)


@pytest.mark.parametrize("restored", ["database", "both"])
def test_a_restored_database_does_not_send_again_what_it_has_forgotten(
    new_stack, back_up, receiver, restored
):
    stack = new_stack().start()
    untouched = stack.api.start(paying(receiver))
    time.sleep(2.1)  # longer than clocks may differ
    paid = stack.api.start(paying(receiver))
    paid.resume()
    parent = stack.api.start(flow(wait(), subflow("rest", paid.flow)))
    restore = back_up(stack)
    paid.vote()
    parent.resume()
    newer = stack.api.start(paying(receiver))
    stop(stack)
    restore()

    said = eventually(lambda: newer.id in (out := stack.cli("recover", restored).stdout) and out, 10)
    start_all(stack.server, stack.worker)

    assert "Workflows rebuilt: 3" in said
    assert paid.vote().status == 200
    assert paid.pause()["kind"] == "held"
    stack.cli("brake", "off", "all")
    eventually(lambda: paid.pause()["kind"] != "held")
    assert parent.resume().data["waitingFor"][0]["runId"] != parent.id
    assert (paid.pause()["kind"], len(receiver.calls)) == ("unknown_outcome", 1)
    stack.remote(
        "dispatch",
        "resolve",
        paid.pause()["dispatchId"],
        "happened",
        "--id",
        "1",
        "--reason",
        "On the statement",
    )
    paid.reaches("completed")
    untouched.resume()
    untouched.vote()
    if restored == "both":  # Temporal cannot tell which runs have moved
        stack.remote(
            "dispatch", "resolve", untouched.pause()["dispatchId"], "did_not_happen", "--reason", "Not on it"
        )
    untouched.reaches("completed")
    assert len(receiver.calls) == 2


def test_a_database_that_lost_steps_is_noticed_without_the_command(new_stack, back_up, receiver):
    stack = new_stack().start()
    run = stack.api.start(paying(receiver, wait("end")))
    run.resume()
    restore = back_up(stack)
    run.vote()
    stop(stack)
    restore()
    start_all(stack.server, stack.worker)

    run.vote()

    assert (run.pause()["kind"], len(receiver.calls)) == ("unknown_outcome", 1)


def test_runs_go_on_after_temporal_is_restored_to_an_earlier_moment(
    new_stack, own_temporal, receiver, tmp_path
):
    stack, live = new_stack(own_temporal).start(), tmp_path / "temporal/temporal.db"
    older = stack.api.start(paying(receiver, timer("nap", "PT6S"), mark("woke")))
    copy_sqlite(live, tmp_path / "backup")
    newer = stack.api.start(paying(receiver))
    older.resume()
    older.vote()
    stop(stack)
    own_temporal.kill()
    copy_sqlite(tmp_path / "backup", live)
    own_temporal.start()

    assert (
        "Workflows rebuilt: 2. Runs whose further writes start in doubt: 0."
        in stack.cli("recover", "temporal").stdout
    )
    start_all(stack.server, stack.worker)

    newer.resume()
    newer.vote()
    assert (older.reaches("completed")["output"]["trail"], newer.read()["status"], len(receiver.calls)) == (
        "woke;",
        "completed",
        2,
    )
