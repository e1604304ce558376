"""Reads and a resume among 1,000 parked runs and among 100,000, with ten audit rows for each."""

from collections.abc import Callable
from functools import partial
from typing import Any

import httpx

from benchmarks.probes import console_of
from benchmarks.report import Figures, median_ms, show
from pausegate.store import tables
from tests.rig.flows import approval, flow, wait
from tests.rig.stack import Stack

SIZES = (1_000, 100_000)
ROUNDS = 40
COPIED = (
    tables.runs,
    tables.run_state,
    tables.run_steps,
    tables.inbox,
    tables.pauses,
    tables.approval_requests,
    tables.approval_seats,
    tables.audit,
)
IDS = ("id", "run_id", "root_id", "lineage", "pause_id", "request_id", "chain")


def _copy(stack: Stack, run_id: str, request_id: str, first: int, last: int) -> None:
    """The rows of one parked run, under other ids."""
    for table in COPIED:
        is_audit = table is tables.audit
        changed = {name: f"{name} || '_' || lpad(n::text, 6, '0')" for name in IDS}
        changed |= {"number": "each"} if is_audit else {}
        names = [f'"{name}"' for name in table.c.keys()]  # noqa: SIM118
        picked = [changed.get(name.strip('"'), name) for name in names]
        owner = next(name for name in ("run_id", "request_id", "id") if name in table.c)
        stack.sql(
            f"INSERT INTO {table.name} ({', '.join(names)}) SELECT {', '.join(picked)} FROM {table.name}, "
            f"generate_series({first}, {last}) n, generate_series(1, {10 if is_audit else 1}) each "
            f"WHERE {owner} IN (:run, :request)",
            run=run_id,
            request=request_id,
        )


def measure(stack: Stack) -> Figures:
    parked, waiting = stack.api.start(flow(approval())), stack.api.publish(flow(wait("one"), wait("two")))
    request_id, times = parked.pause()["requestId"], {}
    with console_of(stack, "clerk") as clerk, console_of(stack, "admin") as admin:

        def get(client: httpx.Client, path: str) -> Callable[[], Any]:
            return lambda: client.get(path).raise_for_status()

        def resume(paths: list[str]) -> None:
            assert admin.post(f"/api/v1{paths.pop()}/resume").status_code == 200

        loaded = 0
        for size in SIZES:
            for first in range(loaded, size, 10_000):
                _copy(stack, parked.id, request_id, first, min(first + 10_000, size) - 1)
            loaded = size
            stack.postgres.run("vacuumdb", "--analyze", "--quiet", "--dbname", stack.database_url)
            stack.sql("CHECKPOINT")
            actions = {
                "Inbox": get(clerk, "/api/v1/approvals/requests?approverId=clerk&status=pending&limit=20"),
                "Run list": get(admin, "/api/v1/automation/_runs?status=paused"),
                "Run detail": get(admin, f"/api/v1{parked.path}"),
                "Resume": partial(resume, [stack.api.start(waiting).path for _ in range(ROUNDS)]),
                "Pauses": get(admin, "/api/v1/operations/pauses"),
                "Needs attention": get(admin, "/api/v1/operations/attention"),
                "Console: inbox": get(clerk, "/"),
                "Console: a request": get(clerk, f"/approvals/{request_id}"),
                "Console: run list": get(admin, "/runs"),
                "Console: a run": get(admin, f"/runs/{parked.id}"),
            }
            for name, action in actions.items():
                times.setdefault(name, []).append(median_ms(action, ROUNDS))
    rows = [[name, few, many, many / few] for name, (few, many) in times.items()]
    show(["Parked runs", *(f"ms at {size:,}" for size in SIZES), "Ratio"], rows)
    return {"worst_read_growth": max(row[-1] for row in rows)}
