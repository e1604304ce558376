"""How a run's time grows with its size: a loop that updates each record, and a map of pausing items."""

import argparse
import time
from concurrent.futures import ThreadPoolExecutor

from sqlalchemy.ext.asyncio import AsyncConnection

from benchmarks.installation import installation
from pausegate.records.contract import Actor
from pausegate.records.sql_store import SqlRecordStore
from tests.rig.api import Run
from tests.rig.flows import flow, loop, node, wait
from tests.rig.stack import Stack

CLIENTS = 8


def wait_until(stack: Stack, run: Run, status: str) -> None:
    """Asks the database, since reading a large run through the API would add to what is measured."""
    while (now := stack.sql("SELECT status FROM pausegate_runs WHERE id = :id", id=run.id)[0][0]) != status:
        assert now in ("pending", "running", "paused"), run.read()["error"]
        time.sleep(0.5)


def update_each(stack: Stack, size: int) -> float:
    name = stack.declare()

    async def fill(sql: AsyncConnection) -> None:
        for number in range(size):
            await SqlRecordStore().create(sql, Actor("admin"), name, {"number": number, "state": "new"})

    stack.transact(fill)
    read = node("read", "get_record", objectName=name, limit=50_000, outputVariable="rows")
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--database", choices=["sqlite", "postgres"], default="sqlite")
    parser.add_argument("--loop", type=int, nargs="*", default=[2_000, 20_000], metavar="RECORDS")
    parser.add_argument("--map", type=int, nargs="*", default=[200, 2_000], metavar="ITEMS")
    options = parser.parse_args()
    with installation(options.database) as stack:
        for measure, sizes in ((update_each, options.loop), (map_pausing, options.map)):
            for size in sizes:
                seconds = measure(stack, size)
                print(
                    f"{measure.__name__:12} {size:>7,} {seconds:8.1f} s {seconds / size * 1000:7.1f} ms each",
                    flush=True,
                )


if __name__ == "__main__":
    main()
