"""Whether an installation has all that a run needs."""

import asyncio
import time
from contextlib import suppress

from sqlalchemy import select
from temporalio.api.enums.v1 import TaskQueueType
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice.v1 import DescribeTaskQueueRequest

from pausegate.errors import StoreUnavailable
from pausegate.runs.context import Context
from pausegate.runs.courier import TEMPORAL_ERRORS
from pausegate.store.tables import runs

ANSWER_SECONDS = 2
# An idle worker asks Temporal for work once a minute.
POLL_SECONDS = 75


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
    request = DescribeTaskQueueRequest(
        namespace=context.temporal.namespace,
        task_queue=TaskQueue(name=context.settings.task_queue),
        task_queue_type=TaskQueueType.TASK_QUEUE_TYPE_WORKFLOW,
    )
    with suppress(*TEMPORAL_ERRORS):
        async with asyncio.timeout(ANSWER_SECONDS):
            pollers = (await context.temporal.workflow_service.describe_task_queue(request)).pollers
        is_polled = any(time.time() - each.last_access_time.seconds < POLL_SECONDS for each in pollers)
        return [] if is_polled else ["worker"]
    return ["temporal"]
