"""Rewrites a run's state for another revision of its flow. What has happened stays as it happened."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

import msgspec
from msgspec.structs import replace

from pausegate.interpreter.comparison import Comparison, behaviour
from pausegate.interpreter.draft import Draft, plain
from pausegate.interpreter.fields import EPOCH
from pausegate.interpreter.flow import Flow
from pausegate.interpreter.graph import Node
from pausegate.interpreter.messages import OpenPause, PauseKind
from pausegate.interpreter.nodes import Wait
from pausegate.interpreter.reach import Graph, Standing
from pausegate.interpreter.schema import suggest
from pausegate.interpreter.state import At, Awaited, Fork, Region, RunState
from pausegate.interpreter.values import JsonObject


class CannotMigrate(Exception):
    def __init__(self, problems: Collection[str]) -> None:
        super().__init__("; ".join(dict.fromkeys(problems)))


@dataclass(frozen=True)
class Migrated:
    state: RunState
    # The new id of each node that the run is at, by its old one.
    places: dict[str, str]
    # The ids under which nodes derive their keys: see `Origin.aliases`.
    aliases: dict[str, str]
    # What the ids in its summary become.
    renamed: dict[str, str]


def migrate(
    old: Flow,
    new: Flow,
    state: RunState,
    mapping: Mapping[str, str],
    visited: Collection[str],
    tag: str,
    *,
    is_child: bool = False,
) -> Migrated:
    """`mapping` gives the new ids of renamed nodes. `tag` is unique among this run's migrations."""
    run, kept = Draft(old, state, EPOCH), _kept(old, new, mapping)
    both = Comparison(Graph(old), Graph(new), kept, is_child)
    if problems := [*_misfits(run, both), *_renamed_evidence(run, kept)]:
        raise CannotMigrate(problems)

    places = {each.node: kept[each.node] for each in run.positions.values() if not isinstance(each, Region)}
    aliases = _aliases(run, new, kept, visited, tag)
    moved = _rewritten(run, state, new, kept, aliases)
    seen = [name for name in old.nodes_by_id if name in visited]
    standings = (
        _standing(run, seen),
        _standing(Draft(new, moved, EPOCH), [kept[name] for name in seen if name in kept]),
    )
    if problems := list(both.problems(*standings)):
        raise CannotMigrate(problems)
    reused = {name: f"{name}@{tag}" for name in visited if name in new.nodes_by_id}
    return Migrated(moved, places, aliases, reused | kept)


def _kept(old: Flow, new: Flow, mapping: Mapping[str, str]) -> dict[str, str]:
    problems = [
        f"the {which} revision has no node '{name}'; {suggest(name, flow.nodes_by_id)}"
        for which, flow, names in (("run's", old, mapping.keys()), ("new", new, mapping.values()))
        for name in names
        if name not in flow.nodes_by_id
    ]
    problems += [
        f"two nodes are mapped to '{name}'" for name, count in Counter(mapping.values()).items() if count > 1
    ]
    if old.run_as != new.run_as:
        problems.append("runAs differs")
    if problems:
        raise CannotMigrate(problems)
    same = {
        name: name for name in old.nodes_by_id if name in new.nodes_by_id and name not in mapping.values()
    }
    pairs = (same | dict(mapping)).items()
    return {name: to for name, to in pairs if old.nodes_by_id[name].type == new.nodes_by_id[to].type}


def _misfits(run: Draft, both: Comparison) -> Iterator[str]:
    old, new, kept = both.old, both.new, both.kept
    for position in run.positions.values():
        if isinstance(position, Region):
            continue
        if (name := position.node) not in kept:
            yield f"the run is at {old.flow.nodes_by_id[name].type} '{name}'; map it to a node of that type"
            continue
        block = old.places.get(name)
        if new.places.get(kept[name]) != (block and (kept.get(block[0]), block[1])):
            yield f"'{name}' is in another block now"
        if isinstance(position, Fork):
            before = {edge.id: (kept.get(edge.target), edge.condition) for edge in old.flow.edges_from[name]}
            after = {edge.id: (edge.target, edge.condition) for edge in new.flow.edges_from[kept[name]]}
            # Its condition may be mended where it has failed the run, but not once it has been answered.
            for edge in (*position.conditional, *position.defaults, *position.plain):
                if edge not in after or (edge in position.answers and before[edge] != after[edge]):
                    yield f"the run has yet to follow edge '{edge}', which has changed"
        elif position.entered_at and _fixed(old.flow.nodes_by_id[name]) != _fixed(
            new.flow.nodes_by_id[kept[name]]
        ):
            yield f"the run has entered '{name}', which has changed"


def _fixed(node: Node) -> JsonObject:
    """What cannot change under a run that is at the node."""
    fixed = behaviour(node)
    if isinstance(node, Wait):
        fixed.pop("inputSchema", None)
    return fixed


def _renamed_evidence(run: Draft, kept: Mapping[str, str]) -> Iterator[str]:
    for name, gate in run.flow.approvals.items():
        named = [
            *gate.config.binds,
            *gate.config.distinct_from,
            *[name] * (f"{name}.decision" in run.variables),
        ]
        for each in named:
            if kept.get(each, each) != each:
                yield f"'{each}' must keep its id, since the requests of '{name}' name it"


def _aliases(
    run: Draft, new: Flow, kept: Mapping[str, str], visited: Collection[str], tag: str
) -> dict[str, str]:
    """A renamed node keeps its keys, and a new node that takes a used id does not get them."""
    earlier = run.origin.aliases
    aliases = {to: earlier.get(name, name) for name, to in kept.items()}
    used = {*visited, *run.flow.nodes_by_id, *earlier.values()}
    aliases |= {name: f"{name}@{tag}" for name in new.nodes_by_id if name not in aliases and name in used}
    return {name: alias for name, alias in aliases.items() if name != alias}


def _rewritten(
    run: Draft, state: RunState, new: Flow, kept: Mapping[str, str], aliases: dict[str, str]
) -> RunState:
    def variable(name: str) -> str:
        node, dot, key = name.partition(".")
        return f"{kept.get(node, node)}.{key}" if dot else name

    progress = msgspec.convert(plain(run.progress), type(run.progress), str_keys=True)
    for position in progress.positions.values():
        if isinstance(position, Region):
            position.visits = {kept[name]: count for name, count in position.visits.items() if name in kept}
            position.tags |= {
                key: kept[position.tags[key]] for key in position.tags.keys() & {"parentNodeId"}
            }
            continue
        position.node = kept[position.node]
        if isinstance(position, At) and (failure := position.failure):
            position.failure = replace(failure, node=kept.get(failure.node, failure.node))
    progress.outside = {variable(name): kept.get(node, node) for name, node in progress.outside.items()}
    progress.under_review = {at: list(map(variable, names)) for at, names in progress.under_review.items()}
    progress.followed = {kept[name]: edges for name, edges in progress.followed.items() if name in kept}
    progress.returned = {kept.get(name, name): request for name, request in progress.returned.items()}
    progress.computed, progress.pinned, progress.waived = (
        set(map(variable, names)) for names in (progress.computed, progress.pinned, progress.waived)
    )
    progress.approved = progress.approved and set(map(variable, progress.approved))

    defaults = {each.name: each.default_value for each in new.variables if each.has_default}
    return state | {
        "run": state["run"]
        | {"progress": plain(progress), "origin": plain(replace(run.origin, aliases=aliases))},
        "variables": defaults | {variable(name): value for name, value in run.variables.items()},
        "awaiting": {key: _awaited(entry, new, kept) for key, entry in state.get("awaiting", {}).items()},
    }


def _awaited(entry: JsonObject, new: Flow, kept: Mapping[str, str]) -> JsonObject:
    awaited = msgspec.convert(entry, Awaited)
    node = new.nodes_by_id[kept[awaited.effect.node_id]]
    effect = replace(awaited.effect, node_id=node.id)
    if isinstance(effect, OpenPause) and isinstance(node, Wait):
        effect = replace(effect, signal=node.wait_event_config.signal_name)
    elif isinstance(effect, OpenPause) and effect.kind is PauseKind.SCREEN:
        effect = replace(effect, detail=effect.detail | {"nodeId": node.id})
    moved: JsonObject = plain(Awaited(awaited.position, effect))
    return moved


def _standing(run: Draft, visited: Collection[str]) -> Standing:
    flow, at, after, blocks = run.flow, set[str](), set[str](), set[str]()
    for position in run.positions.values():
        if isinstance(position, Fork):
            left = {*position.conditional, *position.plain, *([] if position.matched else position.defaults)}
            after |= {
                edge.target
                for edge in flow.edges_from[position.node]
                if edge.id in left and position.answers.get(edge.id, True)
            }
        elif isinstance(position, At):
            is_inside = position.entered_at and flow.nodes_by_id[position.node].regions()
            (blocks if is_inside else at).add(position.node)
    passed = [
        name
        for name in visited
        if (
            run.variables.get(f"{name}.decision") == "approve"
            if name in flow.approvals
            else f"{name}.error" not in run.variables
        )
    ]
    return Standing(at or after or blocks, visited, passed, at | after, blocks)
