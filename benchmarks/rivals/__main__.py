"""`python -m benchmarks.rivals DATABASE TEMPORAL [PORT]`: the front if a port is given, else the worker."""

import gc
import sys

import asyncpg
import uvicorn
import uvloop
from temporalio.client import Client
from temporalio.worker import Worker
from temporalio.worker.workflow_sandbox import SandboxedWorkflowRunner, SandboxRestrictions

from benchmarks.rivals.activities import Activities
from benchmarks.rivals.front import QUEUE, Rests, create_app
from benchmarks.rivals.workflows import ActivityPerNode, Bare, Floor, HandWritten


async def main(database: str, temporal: str, port: str = "") -> None:
    client = await Client.connect(temporal)
    # Nothing here leaves state on a connection, so it need not be reset on release.
    pool = await asyncpg.create_pool(database, reset=lambda _: _nothing())
    if port:
        await (rests := Rests()).listen(await pool.acquire())
        config = uvicorn.Config(create_app(client, pool, rests), port=int(port), access_log=False)
        await uvicorn.Server(config).serve()
    else:
        activities = Activities(pool)
        await Worker(
            client,
            task_queue=QUEUE,
            workflows=[HandWritten, ActivityPerNode, Floor, Bare],
            activities=[getattr(activities, name) for name in vars(Activities) if name[0] != "_"],
            workflow_runner=SandboxedWorkflowRunner(
                SandboxRestrictions.default.with_passthrough_modules("benchmarks")
            ),
        ).run()


async def _nothing() -> None:
    pass


gc.set_threshold(10_000, 2, 2)
uvloop.run(main(*sys.argv[1:]))
