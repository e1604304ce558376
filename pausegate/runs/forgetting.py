"""A database that was restored, or failed over, has forgotten what its runs did last.

They may have sent writes of which it has no trace, so from then on each of their writes starts in doubt.
"""

import logging

from sqlalchemy import func, select

from pausegate.audit.log import append
from pausegate.runs.context import Transaction
from pausegate.runs.run import Run
from pausegate.store.tables import inbox

logger = logging.getLogger(__name__)


async def note_forgetting(tx: Transaction, run: Run, by: str | None) -> None:
    root = await tx.runs.get(run.root_id)
    last_known = await tx.sql.scalar(select(func.max(inbox.c.created_at)).filter_by(run_id=root.id))
    root.forgot_from = root.forgot_from or last_known or root.started_at
    root.times_forgotten += 1
    await append(
        tx.sql, root.id, "doubt_run", by, run_id=run.id, comment="The database has lost some of its steps"
    )
    logger.warning("The database has lost steps of this run", extra={"run_id": run.id})
