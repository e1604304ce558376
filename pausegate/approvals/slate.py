"""Who is asked: worked out for each round from the live record, and kept in step with the directory."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from pausegate.approvals.seats import Seat, SeatStatus, counted, needs_rescue, pad, seat_people, tally
from pausegate.interpreter.expressions import ExpressionError, Scope, evaluate
from pausegate.interpreter.failures import NodeFailure
from pausegate.interpreter.nodes.approval_config import ApprovalConfig, Approver
from pausegate.interpreter.values import Json, JsonObject
from pausegate.runs.context import Transaction

MAX_SEATS = 1000
_LEVELS = {"owner": "admin"}


@dataclass(frozen=True)
class Slate:
    tx: Transaction
    rules: ApprovalConfig
    barred: Collection[str]
    record: JsonObject
    submitter_id: str | None
    scope: Scope

    async def resolve(self) -> list[Seat] | None:
        """None if there is nobody at all, and the node says to approve then. Raises `NodeFailure`."""
        seats, names_anybody = await self._seats(self.rules.approvers)
        policy = self.rules.on_empty_approvers
        if policy == "auto_approve" and not names_anybody:
            return None
        if policy == "fail" and needs_rescue(self.rules, seats):
            raise NodeFailure("there are not enough approvers")
        if policy == "fallback" and needs_rescue(self.rules, seats):
            seats = await self._with_fallback(seats)
        pad(self.rules, seats)
        return seats

    async def _seats(self, approvers: Sequence[Approver]) -> tuple[list[Seat], bool]:
        seats: list[Seat] = []
        names_anybody = False
        for index, approver in enumerate(approvers):
            sources = await self._sources(approver)
            if not sources and self.rules.behavior == "per_group":
                sources = [f"{approver.type}:{approver.value[:100]}"]
            for source in sources:
                claim = [source, approver.group or (source if approver.resolve_as else f"#{index}")]
                people = await members_of(self.tx, source)
                # A mistyped or departed user is somebody: it must not be a way to be approved unseen.
                names_anybody |= bool(people) or source.startswith("user:")
                eligible = [person for person in people if person not in self.barred]
                is_kept_open = not people or self.rules.behavior == "per_group"
                for holder in eligible or [source] * is_kept_open:
                    seat_people(seats, holder, [claim])
                if len(seats) > MAX_SEATS:
                    raise NodeFailure(f"there are more than {MAX_SEATS} approvers")
        return seats, names_anybody

    async def _with_fallback(self, seats: list[Seat]) -> list[Seat]:
        spare = [
            seat for seat in (await self._seats(self.rules.fallback_approvers or []))[0] if not seat.is_vacant
        ]
        taken = [seat for seat in seats if not seat.is_vacant]
        if not spare:
            return seats
        short = [
            each.group for each in tally(self.rules, seats, at_best=True).groups or () if not each.satisfied
        ]
        for seat in spare:
            seat_people(
                taken,
                seat.holder,
                [[source, group] for source, own in seat.claims for group in short or [own]],
            )
        return taken

    async def _sources(self, approver: Approver) -> list[str]:
        match approver.type:
            case "field":
                names = _names(self.record.get(approver.value))
            case "expression":
                try:
                    names = _names(evaluate(approver.value, self.scope))
                except ExpressionError as error:
                    raise NodeFailure(f"approver expression: {error}") from None
            case "manager":
                owner = (
                    self.record.get(approver.value)
                    if approver.value
                    else self.record.get("created_by") or self.submitter_id
                )
                directory = self.tx.context.directory
                names = _names([await directory.manager_of(self.tx.sql, name) for name in _names(owner)])
            case "role" | "org_membership_level":
                return [f"role:{_LEVELS.get(approver.value, approver.value)}"]
            case kind:
                return [f"{kind}:{approver.value}"] if approver.value else []
        return [f"{approver.resolve_as or 'user'}:{name}" for name in names]


def _names(value: Json) -> list[str]:
    parts = value.split(",") if isinstance(value, str) else value if isinstance(value, list) else [value]
    if len(parts) > MAX_SEATS or any(
        not isinstance(part, str | None) or len(part or "") > 255 or "\0" in (part or "") for part in parts
    ):
        raise NodeFailure(f"approvers must be given as up to {MAX_SEATS} ids in text, not {value!r:.80}")
    return list(dict.fromkeys(part.strip() for part in parts if part and part.strip()))


async def members_of(tx: Transaction, source: str) -> list[str]:
    return sorted(await tx.context.directory.audience(tx.sql, [source]))


async def reseated(
    tx: Transaction, rules: ApprovalConfig, seats: Sequence[Seat], barred: Collection[str]
) -> list[Seat]:
    """The seats as the directory has them now. A lapsed or vacant claim goes to its source's members."""
    after = [replace(seat) for seat in seats]
    sources = {source for seat in seats if seat.is_pending for source, _ in seat.claims}
    members = {source: await members_of(tx, source) for source in sorted(sources)}
    done = {
        name
        for seat in seats
        if seat.voter or seat.status == SeatStatus.MOVED
        for name in (seat.holder, seat.voter)
    }
    for seat in [seat for seat in after if seat.is_pending]:
        for claim in [
            claim for claim in seat.claims if seat.holder not in members[claim[0]] or seat.holder in barred
        ]:
            heirs = [name for name in members[claim[0]] if name not in done and name not in barred]
            if heirs or not seat.is_vacant:
                seat.claims = [other for other in seat.claims if other != claim]
                seat.status = seat.status if seat.claims else SeatStatus.LAPSED
                for heir in heirs or [claim[0]]:
                    seat_people(after, heir, [claim])
    if counted(after) != counted(seats):
        pad(rules, after)
    return after
