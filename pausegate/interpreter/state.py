"""A run's state: plain, versioned data, with no Python call stack.

State is a few named sections of keys and JSON values, so that a turn can record only the entries
it changed: `variables`, `awaiting` (effects not yet answered), `kept` (large values of nodes under way),
`known` (answers to take again: see `recall.py`) and `run`, whose `progress` holds a tree of positions:

- a `Region` is one pass through a graph, and counts the visits of its nodes;
- an `At` is one visit of a node, about to run, or waiting for answers or for its regions;
- a `Fork` is a node that has succeeded and still has edges to consider.

A position's `open` counts its children and the answers that it awaits. At zero it joins the queue.
"""

from datetime import datetime
from typing import TypeAlias

from msgspec import Struct

from pausegate.interpreter.failures import Failure
from pausegate.interpreter.messages import Ask
from pausegate.interpreter.values import JsonObject

FORMAT = 1
# The section that winding a run back leaves as it is.
LASTING = "lasting"

RunState: TypeAlias = dict[str, JsonObject]


class NewerStateError(Exception):
    """The state was written by a later release, so another worker has to take the run."""


class Changes(Struct, omit_defaults=True):
    put: RunState = {}
    drop: dict[str, list[str]] = {}

    def apply_to(self, state: RunState) -> None:
        for section, keys in self.drop.items():
            for key in keys:
                state.get(section, {}).pop(key, None)
        for section, entries in self.put.items():
            state.setdefault(section, {}).update(entries)


class Origin(Struct, frozen=True, omit_defaults=True):
    """What a run was started with. Only a migration changes it."""

    run_id: str
    user: JsonObject | None = None
    supplied: list[str] = []
    object_name: str | None = None
    error: str | None = None
    started_at: datetime | None = None
    edits: JsonObject = {}
    revision: int = 0
    corrections: JsonObject = {}
    rebound: JsonObject = {}
    # After a migration: the ids from which nodes derive their keys, where those are not their own.
    aliases: dict[str, str] = {}
    # Of a child run: the names that its parents read to compute each input.
    sources: dict[str, list[str]] = {}


class Position(Struct, kw_only=True, omit_defaults=True):
    id: int
    parent: int | None = None
    open: int = 0
    # Given up: it runs nothing more, and goes once it has drained.
    closing: bool = False


class Region(Position, tag="region"):
    path: str = ""
    visits: dict[str, int] = {}
    # Where it lies, for the steps that run in it.
    tags: JsonObject = {}


class At(Position, tag="at"):
    region: int
    node: str
    visit: int
    entered_at: datetime | None = None
    memory: JsonObject = {}
    slots: int = 0
    # The alarm for its `timeoutMs`, which `open` does not count.
    time_limit: str | None = None
    failure: Failure | None = None


class Fork(Position, tag="fork"):
    region: int
    node: str
    conditional: list[str] = []
    defaults: list[str] = []
    plain: list[str] = []
    answers: dict[str, bool] = {}
    matched: bool = False


class Awaited(Struct, frozen=True):
    position: int
    effect: Ask


class Bound(Struct, frozen=True):
    """A request as an approval has seen it, without what the clock or a decision sets `later`."""

    fingerprint: str
    later: list[str]


class Progress(Struct, omit_defaults=True):
    format: int
    next_id: int = 0
    positions: dict[int, Region | At | Fork] = {}
    queue: list[int] = []
    # Variables that came from outside, each with the node that took it in ("" for the trigger).
    outside: dict[str, str] = {}
    computed: set[str] = set()
    # Variables that a route or an approval has relied on.
    pinned: set[str] = set()
    # The variables that each pending approval or child is about, by its position.
    under_review: dict[int, list[str]] = {}
    # The variables that approvals have passed. None until one has.
    approved: set[str] | None = None
    # The variables that the run had when it went round an approval.
    waived: set[str] = set()
    # For each bound node, what each approval has passed.
    bound: dict[str, dict[str, Bound]] = {}
    # What the run and its children have written to its record.
    written: JsonObject = {}
    # The request that was last sent back to each approval_revise node.
    returned: dict[str, str] = {}
    # Awaited effects whose answer is known, each with when it came, as a heap.
    recalled: list[tuple[datetime, str]] = []
    # The ids of the edges that it has followed, by their source.
    followed: dict[str, set[str]] = {}
    retries: int = 0
    has_paused: bool = False
