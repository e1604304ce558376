"""A request under its run's lock: the one thing through which it is changed and audited."""

from dataclasses import dataclass, field
from typing import Self

from sqlalchemy import bindparam, select
from sqlalchemy.ext.asyncio import AsyncConnection

from pausegate.approvals.requests import Request, Status, columns, find_requests, require_request
from pausegate.approvals.seats import Seat, needs_rescue, seats_of
from pausegate.audit.log import append
from pausegate.interpreter.values import Json
from pausegate.runs.context import Transaction
from pausegate.runs.run import Run
from pausegate.store.prepared import Prepared, changing, putting
from pausegate.store.tables import approval_requests, approval_seats, audit

_RUN_OF = Prepared(select(columns.run_id).filter_by(id=bindparam("request")))


@dataclass
class Case:
    tx: Transaction
    run: Run
    request: Request
    seats: list[Seat]
    # The run that has been set moving, and the event whose answer a caller may wait for.
    moved: tuple[Run, str] | None = field(default=None, init=False)

    @classmethod
    async def lock(cls, tx: Transaction, request_id: str) -> Self:
        run_id = await _RUN_OF.value(tx.sql, request=request_id)
        run = await tx.runs.find(run_id) if run_id else None
        request = await require_request(tx.sql, request_id)  # only now can nothing change it
        return cls(
            tx,
            run or await tx.runs.get(request.run_id),
            request,
            (await seats_of(tx.sql, [request_id]))[request_id],
        )

    @classmethod
    async def pending(cls, tx: Transaction, **where: str) -> list[Self]:
        """Of runs whose lock the transaction holds."""
        conditions = (columns[name] == value for name, value in where.items())
        found = await find_requests(tx.sql, columns.status == Status.PENDING, *conditions)
        seats = await seats_of(tx.sql, [request.id for request in found]) if found else {}
        return [cls(tx, await tx.runs.get(request.run_id), request, seats[request.id]) for request in found]

    @property
    def is_pending(self) -> bool:
        return self.request.status == Status.PENDING

    async def audit(
        self, action: str, actor_id: str | None, comment: str | None = None, **detail: Json
    ) -> None:
        request = self.request
        await append(
            self.tx.sql,
            request.root_id,
            action,
            actor_id,
            run_id=request.run_id,
            request_id=request.id,
            comment=comment,
            **detail,
        )

    async def change(self, **values: Json) -> None:
        vars(self.request).update(values)
        await changing(approval_requests).run(self.tx.sql, {"row": self.request.id, **values})

    async def save_seats(self) -> None:
        rows = [
            {"request_id": self.request.id, "number": number, **vars(seat)}
            for number, seat in enumerate(self.seats)
        ]
        await putting(approval_seats).run(self.tx.sql, *rows)
        if self.is_pending and needs_rescue(self.request.rules, self.seats) != self.request.needs_admin:
            await self.change(needs_admin=not self.request.needs_admin)

    async def barred(self) -> dict[str, str]:
        """Who may not decide, each with the reason."""
        return await barred_from(self.tx.sql, self.request)


async def barred_from(sql: AsyncConnection, request: Request) -> dict[str, str]:
    barred = {}
    if request.distinct_from:
        stage = (columns.run_id == request.run_id) & columns.node_id.in_(request.distinct_from)
        votes = select(audit.c.actor_id, audit.c.detail, columns.node_label).join_from(
            audit, approval_requests, audit.c.request_id == columns.id
        )
        standing = columns.status.in_([Status.PENDING, Status.APPROVED])
        for vote in await sql.execute(votes.where(stage, standing, audit.c.action == "approve")):
            for user_id in filter(None, (vote.actor_id, vote.detail.get("on_behalf_of"))):
                barred[user_id] = f"Whoever approved '{vote.node_label}' cannot decide this request too"
    return barred | dict.fromkeys(request.barred, "Whoever submitted a request cannot decide it")
