"""All that an operator is shown of one run."""

from dataclasses import dataclass

from sqlalchemy import select

from pausegate.approvals.requests import Request, columns, find_requests
from pausegate.directory.callers import Caller
from pausegate.interpreter.flow import Flow
from pausegate.interpreter.hiding import shown_variables
from pausegate.interpreter.values import JsonObject
from pausegate.operations.retrying import why_not_dismissable, why_not_retryable
from pausegate.runs.cancel import is_cancellable
from pausegate.runs.context import Context
from pausegate.runs.findings import finding_of
from pausegate.runs.history import get_run
from pausegate.runs.run import Run, find_run, flow_of, of_flow
from pausegate.runs.stored_state import load_state
from pausegate.runs.views import RunView
from pausegate.store.tables import runs

SHOWN = 100


@dataclass(frozen=True)
class Inspection:
    view: RunView
    flow: Flow
    # The ids of the edges that it has followed, by their source.
    followed: dict[str, list[str]]
    # The nodes that it is at.
    at: set[str]
    variables: JsonObject
    children: list[Run]
    requests: list[Request]
    finding: str | None
    can_cancel: bool
    can_retry: bool
    can_dismiss: bool


async def inspect(context: Context, caller: Caller, run_id: str) -> Inspection:
    view = await get_run(context, caller, None, run_id)
    async with context.database.snapshot() as sql:
        run, finding = of_flow(await find_run(sql, run_id), None, run_id), await finding_of(sql, run_id)
        state = await load_state(sql, run_id, ["run", "variables"])
        progress = state.get("run", {}).get("progress", {})
        children = await sql.execute(
            select(runs)
            .filter_by(parent_id=run_id)
            .order_by(runs.c.completed_at.is_not(None), runs.c.started_at)
            .limit(SHOWN)
        )
        return Inspection(
            view,
            await flow_of(sql, run),
            progress.get("followed", {}),
            {
                each["node"]
                for each in progress.get("positions", {}).values()
                if each["type"] == "at" and not run.is_over
            },
            shown_variables(state.get("variables", {}), run.hidden_fields),
            [Run(**row) for row in children.mappings()],
            await find_requests(sql, columns.run_id == run_id, limit=SHOWN),
            finding.problem if finding else None,
            await is_cancellable(sql, run),
            bool(finding) or not why_not_retryable(run),
            not why_not_dismissable(run),
        )
