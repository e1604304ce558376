"""How time and memory grow at ten times the size."""

import statistics
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from sqlalchemy.ext.asyncio import AsyncConnection

from benchmarks.probes import megabytes
from benchmarks.report import Figures, median_ms, show
from pausegate.audit.log import hash_of
from pausegate.records.contract import Actor
from pausegate.records.sql_store import SqlRecordStore
from pausegate.runs.context import now
from pausegate.store import tables
from tests.rig.api import Run
from tests.rig.flows import flow, loop, node, wait
from tests.rig.processes import clean_environment, pausegate_command
from tests.rig.stack import ROOT, Stack

CLIENTS = 8
AUDIT_ROWS = 20_000


def wait_until(stack: Stack, run: Run, status: str) -> None:
    """Asks the database, since reading a large run through the API would add to what is measured."""
    while (seen := stack.sql("SELECT status FROM pausegate_runs WHERE id = :id", id=run.id)[0][0]) != status:
        assert seen in ("pending", "running", "paused"), run.read()["error"]
        time.sleep(0.1)


def reader_of(stack: Stack, size: int) -> tuple[str, dict[str, Any]]:
    """A new object with that many records, and a node that reads them all."""
    name = stack.declare()

    async def fill(sql: AsyncConnection) -> None:
        for number in range(size):
            await SqlRecordStore().create(sql, Actor("admin"), name, {"number": number, "state": "new"})

    stack.transact(fill)
    return name, node("read", "get_record", objectName=name, limit=50_000, outputVariable="rows")


def read_all(stack: Stack, size: int) -> float:
    name = stack.api.publish(flow(reader_of(stack, size)[1]))
    return median_ms(lambda: stack.api.trigger(name).data, 5) / 1000


def update_each(stack: Stack, size: int) -> float:
    name, read = reader_of(stack, size)
    update = node(
        "update", "update_record", objectName=name, filter={"id": "{item.id}"}, fields={"state": "done"}
    )
    began = time.monotonic()
    wait_until(stack, stack.api.start(flow(read, loop("each", "{rows}", update))), "completed")
    seconds = time.monotonic() - began
    assert stack.api.get("admin", f"/data/{name}", state="done", top=0).body["total"] == size
    return seconds


def map_pausing(stack: Stack, size: int) -> float:
    child = stack.api.publish(flow(wait(), inputs=["n"], outputs=["n"]))
    each = node(
        "each",
        "map",
        collection="{items}",
        flowName=child,
        input={"n": "{item}"},
        concurrency=size,
        outputVariable="all",
    )
    began = time.monotonic()
    run = stack.api.start(flow(each, inputs=["items"], outputs=["all"]), {"items": list(range(size))})
    wait_until(stack, run, "paused")
    children = stack.sql(
        "SELECT id FROM pausegate_runs WHERE parent_id = :id AND status = 'paused'", id=run.id
    )
    assert len(children) == size
    with ThreadPoolExecutor(CLIENTS) as pool:
        list(pool.map(lambda row: Run(stack.api, child, row.id).resume().data, children))
    wait_until(stack, run, "completed")
    seconds = time.monotonic() - began
    assert [result["n"] for result in run.read()["output"]["all"]] == list(range(size))
    return seconds


def add_audit_chains(stack: Stack, numbers: range) -> None:
    """Of ten rows each."""
    rows, heads = [], []
    for chain in map(str, numbers):
        row: dict[str, Any] = dict.fromkeys(tables.audit.c.keys()) | {"chain": chain, "hash": ""}
        for number in range(1, 11):
            row = row | {"number": number, "created_at": now(), "previous_hash": row["hash"]}
            row |= {"action": "comment", "comment": "Checked against the order", "detail": {"line": number}}
            rows.append(row := row | {"hash": hash_of(row)})
        heads.append({name: row[name] for name in ("chain", "number", "hash")})
    stack.transact(lambda sql: sql.execute(tables.audit.insert(), rows))
    stack.transact(lambda sql: sql.execute(tables.audit_heads.insert(), heads))
    stack.sql("ANALYZE")


def command(stack: Stack, *arguments: object) -> tuple[float, float]:
    """Its seconds, and its peak in MB."""
    began, environment, peak = time.monotonic(), clean_environment(**stack.settings), 0.0
    with subprocess.Popen(
        pausegate_command(*arguments), env=environment, cwd=ROOT, stdout=subprocess.DEVNULL
    ) as child:
        while child.poll() is None:
            peak = max(peak, megabytes(child.pid))
            time.sleep(0.02)
    assert child.returncode == 0
    return time.monotonic() - began, peak


def measure(stack: Stack) -> Figures:
    streamed: dict[str, list[tuple[float, float]]] = {"audit verify": [], "export": []}
    for chains in (range(1), range(1, AUDIT_ROWS // 10), range(AUDIT_ROWS // 10, AUDIT_ROWS)):
        add_audit_chains(stack, chains)
        streamed["audit verify"].append(command(stack, "audit", "verify"))
        streamed["export"].append(command(stack, "export", stack.folder / f"export-{chains.stop}"))
    rows: list[list[Any]] = []
    for name, ((start, _), (few, low), (many, high)) in streamed.items():
        times = [few - start, many - start, (many - start) / (few - start)]
        rows.append([f"{name} by audit rows, less its start", AUDIT_ROWS, *times, f"{low:.0f}, {high:.0f}"])
    for name, run, size in (
        ("get_record, by records", read_all, 500),
        ("A loop that updates each record", update_each, 200),
        ("A map whose items each pause, and are resumed", map_pausing, 50),
    ):
        # The machine's speed drifts, so the small job runs on both sides of the large one.
        first, second, many, *after = (run(stack, size * times) for times in (1, 1, 10, 1, 1))
        few = statistics.median([first, second, *after])
        rows.append([name, size, few, many, many / few, ""])
    show(["Growth", "Size", "Seconds", "At 10 times the size", "Ratio", "Peak MB"], rows)
    return {"worst_growth_at_10x": max(row[4] for row in rows)}
