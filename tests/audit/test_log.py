import asyncio
import csv
import io
import json
from datetime import UTC, datetime, timedelta
from functools import partial

import pytest
from sqlalchemy.exc import IntegrityError

from pausegate.audit import checking
from pausegate.audit.checking import faults_in_log
from pausegate.audit.log import append
from pausegate.errors import PausegateError
from pausegate.interpreter.values import content_hash
from pausegate.store.batches import batches
from tests.rig.approving import gated


@pytest.fixture
def logged(new_stack):
    """A stack with no process, and two chains of four rows."""
    stack = new_stack()

    async def write(sql):
        for number in range(8):
            await append(sql, f"run_{number % 2}", "approve", "clerk", comment=f"row {number}")

    stack.transact(write)
    return stack


def tamper(stack, *statements):
    """As someone who owns the database could."""
    is_sqlite = stack.database_url.startswith("sqlite")
    drops = (
        [f"pausegate_audit_stays_on_{event}" for event in ("update", "delete")]
        if is_sqlite
        else ["pausegate_audit_stays ON pausegate_audit"]
    )
    for statement in [*(f"DROP TRIGGER IF EXISTS {name}" for name in drops), *statements]:
        stack.sql(statement)


def faults(stack):
    async def find(database):
        return [fault async for fault in faults_in_log(database.read, {})]

    return stack.with_database(find)


@pytest.mark.parametrize(
    "statement", ["UPDATE pausegate_audit SET comment = 'x'", "DELETE FROM pausegate_audit", "wipe"]
)
def test_the_database_refuses_to_change_the_log(logged, statement):
    if statement == "wipe":
        is_sqlite = logged.database_url.startswith("sqlite")
        statement = (
            "INSERT OR REPLACE INTO pausegate_audit SELECT * FROM pausegate_audit"
            if is_sqlite
            else "TRUNCATE pausegate_audit"
        )

    with pytest.raises((PausegateError, IntegrityError)) as refusal:
        logged.sql(statement)

    assert "append-only" in str(refusal.value.__cause__ or refusal.value)


ONE = "WHERE chain = 'run_1' AND number"


@pytest.mark.parametrize(
    "statements",
    [
        [f"UPDATE pausegate_audit SET actor_id = 'root' {ONE} = 2"],
        [f"UPDATE pausegate_audit SET detail = 'not JSON' {ONE} = 2"],
        [f"DELETE FROM pausegate_audit {ONE} = 1"],
        [f"DELETE FROM pausegate_audit {ONE} = 2"],
        [f"DELETE FROM pausegate_audit {ONE} = 4"],
        [f"DELETE FROM pausegate_audit {ONE} > 0"],
        [f"UPDATE pausegate_audit SET number = {new} {ONE} = {old}" for old, new in [(2, 9), (3, 2), (9, 3)]],
        ["DELETE FROM pausegate_audit_heads WHERE chain = 'run_1'"],
    ],
    ids=["edited", "garbled", "first gone", "middle gone", "last gone", "all gone", "reordered", "head gone"],
)
def test_tampering_is_found_and_placed(logged, statements, monkeypatch):
    monkeypatch.setattr(checking, "batches", partial(batches, size=3))
    assert faults(logged) == []

    tamper(logged, *statements)

    assert {fault.split()[0] for fault in faults(logged)} == {"run_1"}


def test_signed_heads_expose_a_chain_that_was_rewritten_whole(logged, tmp_path):
    (tmp_path / "heads.json").write_text(logged.cli("audit", "heads").stdout)
    (tmp_path / "key.pem").write_text(logged.cli("audit", "public-keys").stdout)
    against_heads = [
        "audit",
        "verify",
        "--heads",
        tmp_path / "heads.json",
        "--public-key",
        tmp_path / "key.pem",
    ]
    logged.transact(append, "run_1", "later", None)
    assert logged.cli(*against_heads).returncode == 0

    tamper(
        logged,
        *(
            f"DELETE FROM {table} WHERE chain = 'run_1'"
            for table in ("pausegate_audit", "pausegate_audit_heads")
        ),
    )

    assert logged.cli("audit", "verify").stdout == "The audit log is intact.\n"
    exposed = logged.cli(*against_heads)
    assert (exposed.returncode, exposed.stdout.split()[0]) == (1, "run_1")


def test_simultaneous_writers_keep_a_chain_whole_and_other_chains_do_not_wait(logged):
    async def write(database):
        async def one(chain):
            async with database.transaction() as sql:
                await append(sql, chain, "approve", "clerk")

        await asyncio.gather(*(one("run_0") for _ in range(20)))
        if database.is_postgres:
            async with database.transaction() as holding:
                await append(holding, "run_0", "approve", "clerk")
                await asyncio.wait_for(one("run_1"), 5)

    logged.with_database(write)

    assert faults(logged) == []


def test_the_export_has_who_changed_what_and_keeps_text_as_text(new_stack):
    stack = new_stack().start()
    api, comments = stack.api, ["=HYPERLINK(1)", " +1", '@a,"b"\r\né']
    run = api.start(gated())
    for comment in comments:
        run.vote("clerk", "comment", comment=comment)
    run.vote("outsider")
    run.cancel("root")
    api.post("root", f"/automation/{run.flow}/toggle", {"enabled": False})
    api.call("root", "DELETE", f"/automation/{run.flow}")
    assert stack.cli("key", "create", "portal", "--flow", "any").returncode == 0

    rows = [json.loads(line) for line in api.download("admin", "/audit/export").text.splitlines()]
    table = list(
        csv.DictReader(
            io.StringIO(
                api.download("admin", "/audit/export", format="csv").content.decode("utf-8-sig"), newline=""
            )
        )
    )

    done = {(row["action"], row["actor_id"]) for row in rows}
    assert done >= {
        ("apply_directory", "cli:test"),
        ("publish_flow", "admin"),
        ("deny", "outsider"),
        ("cancel_run", "root"),
        ("toggle_flow", "root"),
        ("delete_flow", "root"),
    }
    assert rows[-1]["detail"]["owner"] == "key:portal"
    assert all(row.pop("hash") == content_hash(row) for row in map(dict, rows))
    assert [row["comment"] for row in table if row["action"] == "comment"] == [
        f"'{comment}" for comment in comments
    ]
    between = {"from": rows[2]["created_at"], "to": rows[4]["created_at"]}
    assert [
        json.loads(line) for line in api.download("admin", "/audit/export", **between).text.splitlines()
    ] == rows[2:4]
    tomorrow = f"{datetime.now(UTC) + timedelta(1):%Y-%m-%d}"
    assert len(stack.cli("audit", "export", "--to", tomorrow).stdout.splitlines()) == len(rows)
    assert api.download("admin", "/audit/export", **{"from": tomorrow}).text == ""
    assert api.download("clerk", "/audit/export").status_code == 403
