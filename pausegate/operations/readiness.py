"""Whether an installation has all that a run needs."""

import asyncio
import os
import socket
import time
from contextlib import suppress

from sqlalchemy import select
from temporalio.api.enums.v1 import TaskQueueType
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice.v1 import DescribeTaskQueueRequest

from pausegate.errors import StoreUnavailable
from pausegate.runs.context import Context
from pausegate.runs.courier import TEMPORAL_ERRORS
from pausegate.store.schema import installation_id
from pausegate.store.tables import runs

PARTS = ("database", "temporal", "worker")
ANSWER_SECONDS = 2
# An idle worker asks Temporal for work once a minute.
POLL_SECONDS = 75
_MARK = " of installation "


async def missing_parts(context: Context) -> list[str]:
    of_store, of_temporal = await asyncio.gather(_store(context), _temporal(context))
    return of_store + of_temporal


async def _store(context: Context) -> list[str]:
    with suppress(StoreUnavailable, TimeoutError):
        async with asyncio.timeout(ANSWER_SECONDS), context.database.read() as sql:
            await sql.execute(select(runs.c.id).limit(1))
            return []
    return ["database"]


async def _temporal(context: Context) -> list[str]:
    with suppress(*TEMPORAL_ERRORS):
        return [] if await _workers(context) else ["worker"]
    return ["temporal"]


async def worker_identity(context: Context) -> str:
    return f"{os.getpid()}@{socket.gethostname()}{_MARK}{await installation_id(context.database)}"


async def is_queue_shared(context: Context) -> bool:
    """Another installation's worker would find none of these runs, and end their workflows."""
    own = await installation_id(context.database)
    return any(worker.partition(_MARK)[2] not in ("", own) for worker in await _workers(context))


async def _workers(context: Context) -> list[str]:
    request = DescribeTaskQueueRequest(
        namespace=context.temporal.namespace,
        task_queue=TaskQueue(name=context.settings.task_queue),
        task_queue_type=TaskQueueType.TASK_QUEUE_TYPE_WORKFLOW,
    )
    async with asyncio.timeout(ANSWER_SECONDS):
        pollers = (await context.temporal.workflow_service.describe_task_queue(request)).pollers
    return [each.identity for each in pollers if time.time() - each.last_access_time.seconds < POLL_SECONDS]
