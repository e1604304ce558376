"""What a node can see and do while it runs."""

import hashlib
from dataclasses import replace
from datetime import datetime, timedelta
from typing import TYPE_CHECKING

from pausegate.interpreter.expressions import Scope, render, render_text
from pausegate.interpreter.failures import GuardFailure
from pausegate.interpreter.graph import Block, Edge
from pausegate.interpreter.messages import Ask, OpenPause, PauseKind
from pausegate.interpreter.retry import RetryPolicy
from pausegate.interpreter.routing import answer_waiting_forks, success_edges
from pausegate.interpreter.state import At, Region
from pausegate.interpreter.values import Json, JsonObject, encode

if TYPE_CHECKING:
    from pausegate.interpreter.draft import Draft


class Visit:
    def __init__(self, run: "Draft", at: At) -> None:
        self.run = run
        self.at = at
        self.node = run.flow.nodes_by_id[at.node]
        self.scope = run.scope
        # Small things that the node needs when it is woken. Large ones go to `keep`.
        self.memory = at.memory

    def digest(self, *parts: Json) -> str:
        """32 hex digits that depend only on the run, the node, its visit and `parts`."""
        origin, at = self.run.origin, self.at
        place = [
            origin.run_id,
            self.run.region(at.region).path,
            origin.aliases.get(at.node, at.node),
            at.visit,
        ]
        return hashlib.sha256(encode([*place, *parts])).hexdigest()[:32]

    def render(self, template: Json) -> Json:
        return render(template, self.scope)

    def scope_with(self, name: str, value: Json) -> Scope:
        return replace(self.scope, variables=self.run.variables | {name: value})

    def text(self, template: Json) -> str:
        return render_text(template, self.scope)

    def object(self, key: str, template: Json) -> JsonObject:
        """Fill config that has to come out as an object."""
        value = {} if template is None else self.render(template)
        if not isinstance(value, dict):
            raise GuardFailure(f"{key} is not an object once filled")
        return value

    def assign(self, name: str | None, value: Json) -> None:
        if name is not None:
            self.run.bind(name, value)
            self.run.progress.computed.add(name)

    def keep(self, slot: int, value: Json) -> None:
        """Stored once, however many turns the node lasts."""
        self.at.slots = max(self.at.slots, slot + 1)
        self.run.kept.put(f"{self.at.id}:{slot}", value)

    def kept(self, slot: int) -> Json:
        return self.run.kept.get(f"{self.at.id}:{slot}")

    def edges(self) -> list[Edge]:
        return success_edges(self.run.flow.edges_from[self.at.node])

    def labelled(self, label: str | None) -> list[Edge]:
        return [edge for edge in self.edges() if (edge.label or None) == label]

    def blocks(self) -> list["Visit"]:
        """The visits of the blocks around this node, innermost first."""
        return [Visit(self.run, at) for at in self.run.ancestors(self.at) if isinstance(at, At)]

    def ask(self, effect: Ask) -> None:
        """Have the world do something; the node is woken with the answer."""
        self.run.ask(self.at, effect)

    def pause(
        self,
        kind: PauseKind,
        *,
        signal: str | None = None,
        due_at: datetime | None = None,
        detail: JsonObject | None = None,
        about: str | None = None,
    ) -> None:
        """A retry finds the same pause, unless it is `about` something else."""
        pause_id = f"pause_{self.digest()}" + (f"_{self.digest(about)}" if about else "")
        self.ask(OpenPause(pause_id, self.node.id, self.node.type, kind, signal, due_at, detail or {}))
        self.run.progress.has_paused = True
        answer_waiting_forks(self.run, self.at)

    def put_under_review(self) -> None:
        """An approver may be looking at what came from outside, so it stays as it is while the node lasts."""
        self.run.pin()
        self.run.progress.under_review[self.at.id] = self.run.from_outside()

    def end_turn(self) -> None:
        """Be woken in a later turn."""
        self.ask(self._alarm(PauseKind.BACKOFF, timedelta()))

    def open_region(self, block: Block, kind: str, identity: Json = None, **place: int) -> None:
        """Run a region under this node. Opened again with the same `identity`, its visits are the same."""
        outer = self.run.region(self.at.region).tags
        tags = {**outer, "parentNodeId": self.node.id, "regionKind": kind, **place}
        region = self.run.add(Region, self.at.id, path=self.digest(kind, identity), tags=tags)
        self.run.arrive(region.id, region.id, block.entry)

    def back_off(self, policy: RetryPolicy, retry: int) -> None:
        chance = int(self.digest(retry)[:4], 16) / 0xFFFF
        self.ask(self._alarm(PauseKind.BACKOFF, policy.delay(retry, chance)))

    def limit_time(self, limit: timedelta) -> None:
        alarm = self._alarm(PauseKind.TIME_LIMIT, limit)
        self.at.time_limit = alarm.id
        self.ask(alarm)

    def _alarm(self, kind: PauseKind, after: timedelta) -> OpenPause:
        pause_id = f"pause_{self.digest(kind)}_{self.run.next_id()}"
        return OpenPause(pause_id, self.node.id, self.node.type, kind, due_at=self.run.now + after)
