"""What a flow's Temporal Schedule starts. It only asks which runs are due."""

from datetime import timedelta

from temporalio import workflow

from pausegate.runs.turns import FIRE_DUE, TICK_WORKFLOW
from pausegate.workflows.run import FOREVER, HEARTBEAT_TIMEOUT


@workflow.defn(name=TICK_WORKFLOW)
class TickWorkflow:
    @workflow.run
    async def run(self, flow_name: str) -> None:
        await workflow.execute_activity(
            FIRE_DUE,
            flow_name,
            start_to_close_timeout=timedelta(hours=1),
            heartbeat_timeout=HEARTBEAT_TIMEOUT,
            retry_policy=FOREVER,
        )
