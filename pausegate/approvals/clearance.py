"""Whether a write may go: what it sends has to be what the run and its parents had approved."""

from dataclasses import dataclass

from msgspec.structs import replace
from sqlalchemy import select

from pausegate.approvals.drift import Drift, find_drift
from pausegate.approvals.requests import Request, Status, columns, find_requests
from pausegate.interpreter.failures import Failure, FailureKind
from pausegate.interpreter.values import JsonObject
from pausegate.runs import lineage
from pausegate.runs.context import Transaction
from pausegate.runs.rerunning import current_trigger, run_anew
from pausegate.runs.run import Run, flow_of


@dataclass(frozen=True)
class Stop:
    """Nothing may be sent. Without a failure, the run has gone back to ask again."""

    failure: Failure | None = None


async def check_clearance(
    tx: Transaction, run: Run, node_id: str, unapproved: JsonObject | None
) -> Stop | None:
    """Call in the transaction that claims the attempt, which then holds the record as it was checked."""
    ancestors = [await tx.runs.get(run_id) for run_id in lineage.run_ids(run.lineage)]
    for about, holder in {each.stored_record: each for each in ancestors}.items():
        if about is None or not run.may_need_approval:
            continue
        passed = [each for each in await _approvals_passed(tx, run, *about) if _covers(each, run, node_id)]
        drift = passed and await find_drift(tx, holder, (await flow_of(tx.sql, run)).names_sent)
        if drift and (stop := await _judge(drift, passed)):
            return stop
    if unapproved:
        trigger = await current_trigger(tx, run)
        await run_anew(tx, run, replace(trigger, rebound=trigger.rebound | unapproved))
        return Stop()
    return None


async def _approvals_passed(tx: Transaction, run: Run, object_name: str, record_id: str) -> list[Request]:
    """The latest of each node."""
    approved = select(columns.id, columns.run_id, columns.node_id).filter_by(
        record_id=record_id, object_name=object_name, status=Status.APPROVED, root_id=run.root_id
    )
    latest = {
        (row.run_id, row.node_id): row.id
        for row in await tx.sql.execute(approved.order_by(columns.created_at))
    }
    return await find_requests(tx.sql, columns.id.in_(latest.values())) if latest else []


def _covers(request: Request, run: Run, node_id: str) -> bool:
    return not request.rules.binds or (request.run_id == run.id and node_id in request.rules.binds)


async def _judge(drift: Drift, passed: list[Request]) -> Stop | None:
    if drift.live is None and not drift.is_deleted_by_run:
        return Stop(
            Failure(
                f"the record that was approved at '{passed[0].node_id}' has been deleted", FailureKind.GUARD
            )
        )
    stale = [request for request in passed if drift.concerns(request)]
    for request in stale:
        if request.rules.on_change == "fail":
            return Stop(Failure(f"the record has changed since it was approved at '{request.node_id}'"))
    if stale:
        await drift.take_in()
    return Stop() if stale else None
