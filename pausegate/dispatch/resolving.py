"""An operator settles what the envelope could not."""

from datetime import timedelta
from typing import Literal

from sqlalchemy import select

from pausegate.audit.log import append
from pausegate.dispatch.ledger import DispatchRow, DispatchStatus, columns, find_dispatch
from pausegate.dispatch.outcomes import Entry
from pausegate.dispatch.reading import DispatchView, get_dispatch
from pausegate.errors import InvalidState, NotFound, ValidationFailed
from pausegate.interpreter.values import timestamp
from pausegate.runs.context import Context, now

Resolution = Literal["happened", "did_not_happen", "fail", "reconciled"]


async def resolve(
    context: Context,
    dispatch_id: str,
    outcome: Resolution,
    reason: str,
    downstream_id: str | None,
    *,
    by: str,
    attempts: int | None = None,
) -> DispatchView:
    if not reason.strip():
        raise ValidationFailed("A reason is required")
    if (outcome == "happened") != bool(downstream_id):
        raise ValidationFailed("The downstream id goes with the outcome 'happened', which needs it")
    async with context.transaction() as tx:
        if not (run_id := await tx.sql.scalar(select(columns.run_id).filter_by(id=dispatch_id))):
            raise NotFound(f"There is no dispatch '{dispatch_id}'")
        run, row = await tx.runs.get(run_id), await find_dispatch(tx, run_id, dispatch_id)
        assert row is not None
        if attempts not in (None, row.attempts):
            raise InvalidState("It has been attempted again since you read it; look again")
        _require_resolvable(row, outcome)
        await append(
            tx.sql,
            run.root_id,
            "resolve_dispatch",
            by,
            run_id=run.id,
            comment=reason,
            key=row.key,
            outcome=outcome,
            downstream_id=downstream_id,
        )
        entry = Entry(tx, run, row, is_in_activity=False)
        entry.log("operator", verdict=outcome, by=by, reason=reason)
        match outcome:
            case "reconciled":
                await entry.change(possible_duplicate=False)
            case "happened":
                await entry.succeed(
                    {"status": None, "response": None, "settledBy": "operator"}, downstream_id
                )
            case "fail":
                await entry.fail(f"failed by {by}: {reason}")
            case "did_not_happen":
                await _send_again(entry)
        return await get_dispatch(tx.sql, dispatch_id)


async def _send_again(entry: Entry) -> None:
    await entry.clear_doubt()
    if entry.run.is_over:
        await entry.change(status=DispatchStatus.ABANDONED)
    else:
        await entry.change(earlier_attempts=entry.row.attempts, not_before=None)
        await entry.release()


def _require_resolvable(row: DispatchRow, outcome: Resolution) -> None:
    if outcome == "reconciled":
        if not row.possible_duplicate:
            raise InvalidState("The dispatch is not marked as a possible duplicate")
        return
    if row.status not in (DispatchStatus.UNKNOWN, DispatchStatus.HELD):
        raise InvalidState(f"The dispatch is {row.status}, and waits for no operator")
    if row.is_with_callee and row.status == DispatchStatus.HELD:
        raise InvalidState("It is still running in Temporal; end it there first")
    if outcome == "happened" and not row.in_doubt:
        raise InvalidState("No attempt can have been applied; mend what holds it, or fail it")
    has_reported = any(
        line.get("number") == row.attempts and not line.get("isSilent") for line in row.attempt_log
    )
    over_at = row.attempted_at and row.attempted_at + timedelta(milliseconds=row.request.timeout_ms)
    if outcome != "happened" and row.in_doubt and not has_reported and over_at and now() < over_at:
        raise InvalidState(
            f"Its last attempt may be on its way until {timestamp(over_at)}; look again after that"
        )
