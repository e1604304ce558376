"""The working copy of a run during one turn. The state that it was made from is never touched."""

from datetime import datetime
from decimal import Decimal
from typing import Any, TypeVar

import msgspec

from pausegate.interpreter.expressions import Scope, holds
from pausegate.interpreter.flow import Flow
from pausegate.interpreter.messages import Effect
from pausegate.interpreter.state import (
    FORMAT,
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
from pausegate.interpreter.values import Json, JsonObject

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


class Draft:
    def __init__(self, flow: Flow, state: RunState, now: datetime) -> None:
        self.flow = flow
        self.now = now
        self._sections = {name: Section(state.get(name, {})) for name in ("run", "variables", "awaiting")}
        self.awaiting = self._sections["awaiting"]
        self.variables = dict(state.get("variables", {}))
        self.effects: list[Effect] = []
        self.steps: list[JsonObject] = []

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

    def test(self, condition: str) -> bool:
        """Evaluate a condition that chooses a route."""
        self.pin()
        return holds(condition, self.scope)

    def pin(self) -> None:
        # Else a resume could raise an amount after the small one had chosen the way round an approval.
        if self.flow.may_need_approval:
            self.progress.pinned.update(self.variables, self.flow.input_names)

    def add(self, kind: type[P], parent: int | None, **fields: Any) -> P:
        self.progress.next_id += 1
        position = kind(id=self.progress.next_id, parent=parent, **fields)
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
        del self.positions[position.id]
        if position.parent is not None:
            parent = self.positions[position.parent]
            parent.open -= 1
            if not parent.open:
                self.progress.queue.append(parent.id)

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

    def ask(self, at: At, effect: Effect) -> None:
        at.open += 1
        self.awaiting.put(effect.id, plain(Awaited(at.id, effect)))
        self.effects.append(effect)

    def asker(self, effect_id: str) -> At | None:
        """The position that awaits an answer to this effect, if any still does."""
        awaited = self.awaiting.get(effect_id)
        at = awaited and self.positions[awaited["position"]]
        return at if isinstance(at, At) else None

    def changes(self) -> Changes:
        self._sections["run"].put("progress", plain(self.progress))
        return Changes(
            {name: section.written for name, section in self._sections.items() if section.written},
            {name: sorted(section.dropped) for name, section in self._sections.items() if section.dropped},
        )
