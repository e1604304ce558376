"""A team's own worker, on a thread of the test's process."""

import asyncio
from collections import defaultdict
from contextlib import contextmanager
from datetime import timedelta
from uuid import uuid4

import msgspec
from anyio.from_thread import start_blocking_portal
from temporalio import activity, workflow
from temporalio.client import Client
from temporalio.exceptions import ApplicationError
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from pausegate.workflow import request_approval, run_flow
from tests.rig.processes import eventually


@workflow.defn
class Paying:
    @workflow.run
    async def run(self, order: dict) -> dict:
        return await workflow.execute_activity("pay", order, start_to_close_timeout=timedelta(seconds=30))


@workflow.defn
class Asking:
    @workflow.run
    async def run(self, how: str, arguments: dict) -> dict:
        result = await {"approval": request_approval, "flow": run_flow}[how](**arguments)
        return msgspec.to_builtins(result) | {"type": type(result).__name__}


class Team:
    """`scripts[ref]` holds what `pay` does next for that `ref`: "refuse", "break" or "stall"."""

    def __init__(self, stack, portal):
        self.queue, self._stack, self._portal = f"team-{stack.task_queue}", stack, portal
        self.calls, self.scripts, self.records = defaultdict(list), defaultdict(list), {}

    @activity.defn
    async def pay(self, order: dict) -> dict:
        self.calls[order["ref"]].append(order)
        script = self.scripts[order["ref"]]
        await asyncio.to_thread(eventually, lambda: "stall" not in script)
        if script:
            raise ApplicationError("the ledger is closed", non_retryable=script.pop(0) == "refuse")
        return {"id": f"paid-{order['ref']}"}

    @activity.defn
    async def read_record(self, record_id: str) -> dict | None:
        return self.records.get(record_id)

    def ask(self, how, **arguments):
        """Starts a workflow that calls Pausegate, and returns its handle."""
        given = arguments | {"task_queue": self._stack.task_queue}
        return self.wait(
            self.client.start_workflow(Asking.run, args=[how, given], id=str(uuid4()), task_queue=self.queue)
        )

    def wait(self, awaitable):
        return self._portal.call(asyncio.wait_for, awaitable, 60)


@contextmanager
def working_team(stack):
    with start_blocking_portal() as portal:
        team = Team(stack, portal)

        async def new_worker():
            team.client = await Client.connect(stack.temporal.address)
            return Worker(
                team.client,
                task_queue=team.queue,
                workflows=[Paying, Asking],
                activities=[team.pay, team.read_record],
                workflow_runner=UnsandboxedWorkflowRunner(),
            )

        with portal.wrap_async_context_manager(portal.call(new_worker)):
            yield team
