"""Who may end a pause from outside, and with what. Resumes and signals both pass through here."""

from sqlalchemy.ext.asyncio import AsyncConnection

from pausegate.directory.callers import Action, Caller
from pausegate.errors import (
    AmbiguousPause,
    PayloadTooLarge,
    PermissionDenied,
    RunNotFound,
)
from pausegate.interpreter.draft import Draft
from pausegate.interpreter.resume import Resume
from pausegate.interpreter.state import At, Changes
from pausegate.interpreter.values import encode
from pausegate.interpreter.visit import Visit
from pausegate.runs.acceptance import require_acceptable
from pausegate.runs.context import Transaction, now
from pausegate.runs.pauses import Pause
from pausegate.runs.rest import waiting
from pausegate.runs.run import Run, RunStatus, flow_of
from pausegate.runs.stored_state import load_state, outgrows


def has_right(caller: Caller, run: Run) -> bool:
    is_starter = caller.id == run.started_by and caller.may_use(run.flow_name)
    return is_starter or caller.is_granted(run.flow_name)


def require_right(caller: Caller, run: Run, action: Action = Action.RESUME) -> None:
    caller.require(action)
    if not has_right(caller, run):
        raise PermissionDenied("Only the run's starter, an admin, or a key granted this flow may do this")


def require_live(run: Run) -> None:
    if run.status == RunStatus.CANCELLED:
        raise RunNotFound(f"Run '{run.id}' was cancelled")
    if run.is_over:
        raise RunNotFound(f"Run '{run.id}' has finished: it is {run.status}")


async def only_one(sql: AsyncConnection, candidates: list[Pause]) -> Pause:
    if len(candidates) > 1:
        listed = [entry.as_json() for entry in await waiting(sql, candidates)]
        raise AmbiguousPause(
            "Several pauses are open: resume one by pauseId, nodeId or signal", pauses=listed
        )
    return candidates[0]


async def visit_at(sql: AsyncConnection, run: Run, node_id: str) -> Visit:
    """For asking a node about the run's variables as they are now."""
    draft = Draft(await flow_of(sql, run), await load_state(sql, run.id, ("run", "variables")), now())
    return Visit(draft, At(id=0, region=0, node=node_id, visit=0))


async def check_body(tx: Transaction, run: Run, node_id: str, resume: Resume) -> None:
    """Raise unless the node would take this resume, given the run's variables as they are now."""
    sql, mib = tx.sql, tx.context.settings.state_mib
    changes = Changes(
        {"variables": resume.inputs | {f"{node_id}.{key}": value for key, value in resume.output.items()}}
    )
    if await outgrows(sql, run, changes, len(encode(changes)), mib * 2**20):
        raise PayloadTooLarge(f"With this, the run would hold more than {mib} MiB")
    require_acceptable(await visit_at(sql, run, node_id), resume)
