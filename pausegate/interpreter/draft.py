"""The working copy of a run during one turn. The state that it was made from is never touched."""

from collections.abc import Collection, Iterable
from datetime import datetime
from decimal import Decimal
from heapq import heappop, heappush
from typing import Any, TypeVar

import msgspec
from msgspec.structs import replace

from pausegate.interpreter.expressions import Scope, holds
from pausegate.interpreter.flow import Flow
from pausegate.interpreter.graph import Edge
from pausegate.interpreter.messages import Ask, Close, Effect, Ending, drains
from pausegate.interpreter.recall import Answer, Known, place_of, signature, with_edits
from pausegate.interpreter.state import (
    FORMAT,
    LASTING,
    At,
    Awaited,
    Changes,
    Fork,
    NewerStateError,
    Origin,
    Position,
    Progress,
    Region,
    RunState,
)
from pausegate.interpreter.values import Json, JsonObject, is_same

P = TypeVar("P", Region, At, Fork)


def plain(value: Any) -> Json:
    return msgspec.to_builtins(value, builtin_types=(Decimal,), str_keys=True)


class Section:
    """Edits laid over one section of the state, at a cost that ignores the section's size."""

    def __init__(self, base: JsonObject) -> None:
        self._base = base
        self.written: JsonObject = {}
        self.dropped: set[str] = set()

    def get(self, key: str) -> Json:
        if key in self.written:
            return self.written[key]
        return None if key in self.dropped else self._base.get(key)

    def put(self, key: str, value: Json) -> None:
        self.dropped.discard(key)
        self.written[key] = value

    def drop(self, key: str) -> None:
        self.written.pop(key, None)
        if key in self._base:
            self.dropped.add(key)

    def values(self) -> list[Json]:
        return [value for key, value in (self._base | self.written).items() if key not in self.dropped]


class Draft:
    def __init__(self, flow: Flow, state: RunState, now: datetime) -> None:
        self.flow = flow
        self.now = now
        self._sections = {
            name: Section(state.get(name, {}))
            for name in ("run", "variables", "awaiting", "kept", "known", LASTING)
        }
        self._awaiting, self.kept = self._sections["awaiting"], self._sections["kept"]
        self.lasting = self._sections[LASTING]
        self.variables = dict(state.get("variables", {}))
        self.effects: list[Effect] = []
        self.asked: list[Ask] = []
        self.steps: list[JsonObject] = []
        self.ending: Ending | None = None

        progress = self._sections["run"].get("progress") or {"format": FORMAT}
        if progress["format"] > FORMAT:
            raise NewerStateError(f"run state has format {progress['format']}; this release reads {FORMAT}")
        self.progress = msgspec.convert(progress, Progress, str_keys=True)
        self.positions = self.progress.positions
        self._adopt(msgspec.convert(self._sections["run"].get("origin") or {"run_id": ""}, Origin))

    def _adopt(self, origin: Origin) -> None:
        self.origin = origin
        self.scope = Scope(self.variables, self.now, origin.user)

    def begin(self, origin: Origin) -> None:
        self._sections["run"].put("origin", plain(origin))
        self._adopt(origin)

    def bind(self, name: str, value: Json) -> None:
        self.variables[name] = value
        self._sections["variables"].put(name, value)

    def follow_writes(self, fields: JsonObject, *, is_approved: bool = False) -> None:
        """Approvers see the live record, so where there is one, `record` follows the run's own writes."""
        self.progress.written = written = self.progress.written | fields
        if written and (is_approved or self.flow.approvals or self.progress.approved is not None):
            before = self.variables["$record"]
            for name in ("record", "$record"):
                if is_same(self.variables[name], before):
                    self.bind(name, before | written)
            for name, value in written.items():
                if name in self.variables and name in before and is_same(self.variables[name], before[name]):
                    self.bind(name, value)

    def test(self, condition: str) -> bool:
        """Evaluate a condition that chooses a route."""
        self.pin()
        return holds(condition, self.scope)

    def pin(self) -> None:
        # Else a resume could raise an amount after the small one had chosen the way round an approval.
        if self.flow.may_need_approval:
            self.progress.pinned.update(self.variables, self.flow.input_names)

    def pass_over(self, edges: Iterable[Edge]) -> None:
        """Note that these edges are not taken."""
        if any(map(self.flow.alone_leads_to_approval, edges)):
            self.progress.waived.update(self.from_outside())

    def from_outside(self) -> list[str]:
        """The variables that callers or the run's record supplied, and those computed from them."""
        supplied = {*self.progress.outside, *self.variables.get("$record", ())}
        sources = {name.partition(".")[0] for name in supplied} | {"record"}
        read = self.flow.dependence.sources_of
        return sorted(
            supplied | {name for name in self.progress.computed if not sources.isdisjoint(read(name))}
        )

    def approve(self, names: Iterable[str]) -> None:
        self.progress.approved = {*(self.progress.approved or ()), *names}

    def next_id(self) -> int:
        self.progress.next_id += 1
        return self.progress.next_id

    def add(self, kind: type[P], parent: int | None, **fields: Any) -> P:
        position = kind(id=self.next_id(), parent=parent, **fields)
        self.positions[position.id] = position
        if parent is not None:
            self.positions[parent].open += 1
        return position

    def arrive(self, parent: int | None, region_id: int, node_id: str) -> None:
        """Queue a new visit of a node."""
        visits = self.region(region_id).visits
        visits[node_id] = visits.get(node_id, 0) + 1
        at = self.add(At, parent, region=region_id, node=node_id, visit=visits[node_id])
        self.progress.queue.append(at.id)

    def remove(self, position: Position) -> None:
        if isinstance(position, At):
            self.rewind(position)
        del self.positions[position.id]
        if position.parent is not None:
            parent = self.positions[position.parent]
            parent.open -= 1
            if not parent.open:
                self.progress.queue.append(parent.id)

    def rewind(self, at: At) -> None:
        """Forget all that a visit has done, so that it can be entered again."""
        if at.time_limit:
            self.effects.append(Close(at.time_limit))
            self.release(at, at.time_limit)
        for slot in range(at.slots):
            self.kept.drop(f"{at.id}:{slot}")
        self.progress.under_review.pop(at.id, None)
        at.entered_at, at.memory, at.slots = None, {}, 0

    def region(self, region_id: int) -> Region:
        region = self.positions[region_id]
        assert isinstance(region, Region)
        return region

    def ancestors(self, position: Position) -> list[Position]:
        """From the parent up to the root."""
        found: list[Position] = []
        while position.parent is not None:
            position = self.positions[position.parent]
            found.append(position)
        return found

    def ask(self, at: At, effect: Ask) -> None:
        at.open += effect.id != at.time_limit
        self._awaiting.put(effect.id, plain(Awaited(at.id, effect)))
        self.asked.append(effect)
        known = self._known(effect.id)
        if known and known.only_for in (None, signature(effect)):
            heappush(self.progress.recalled, (known.answers[0].at, effect.id))
        else:
            self._sections["known"].drop(place_of(effect.id))
            self.effects.append(effect)

    def recall(self) -> Answer | None:
        """The earliest known answer, unless it is no longer awaited."""
        _, effect_id = heappop(self.progress.recalled)
        if not ((awaited := self._awaiting.get(effect_id)) and (known := self._known(effect_id))):
            return None
        first, *rest = known.answers
        self._sections["known"].drop(place_of(effect_id))
        if rest:
            self._sections["known"].put(place_of(effect_id), plain(Known(rest, known.only_for)))
        event, asked = (
            replace(first.event, target=effect_id, replayed=True),
            msgspec.convert(awaited, Awaited).effect,
        )
        return Answer(
            with_edits(event, asked, self.origin, self.variables.get("$record", {}).get("id")), first.at
        )

    def _known(self, effect_id: str) -> Known | None:
        entry = self._sections["known"].get(place_of(effect_id))
        return msgspec.convert(entry, Known) if entry else None

    def set_clock(self, now: datetime) -> None:
        self.now = now
        self._adopt(self.origin)

    def asker(self, effect_id: str) -> At | None:
        """The position that awaits an answer to this effect, if any still does."""
        awaited = self._awaiting.get(effect_id)
        at = awaited and self.positions[awaited["position"]]
        return at if isinstance(at, At) else None

    def release(self, at: At, effect_id: str) -> Ask:
        """Stop awaiting an effect, and return it."""
        awaited = msgspec.convert(self._awaiting.get(effect_id), Awaited)
        self._awaiting.drop(effect_id)
        if effect_id == at.time_limit:
            at.time_limit = None
        else:
            at.open -= 1
        return awaited.effect

    def withdraw(self, position_ids: Collection[int]) -> None:
        """Close what these positions await. Each joins the queue when nothing is left of it."""
        for awaited in self._all_awaited():
            if awaited.position in position_ids and (at := self.asker(awaited.effect.id)):
                self.effects.append(Close(awaited.effect.id))
                if not drains(awaited.effect):
                    was_open = at.open
                    self.release(at, awaited.effect.id)
                    if was_open and not at.open:
                        self.progress.queue.append(at.id)

    def ask_again(self) -> None:
        """Ending a run closed all that it awaited, so a run that goes on asks for it anew."""
        for awaited in self._all_awaited():
            self.effects.append(awaited.effect)
            if (at := self.asker(awaited.effect.id)) and (at.closing or at.failure):
                self.effects.append(Close(awaited.effect.id))

    def _all_awaited(self) -> list[Awaited]:
        # Sorted, since the store returns a section's entries in no particular order.
        awaited = msgspec.convert(self._awaiting.values(), list[Awaited])
        return sorted(awaited, key=lambda one: (one.position, one.effect.id))

    def changes(self) -> Changes:
        self._sections["run"].put("progress", plain(self.progress))
        return Changes(
            {name: section.written for name, section in self._sections.items() if section.written},
            {name: sorted(section.dropped) for name, section in self._sections.items() if section.dropped},
        )
