"""Which edges a run follows once a node has succeeded.

Conditional edges come first, in order, and each true one is followed to its end before the next is
tested. Default edges follow if none was true. Plain edges come last, all at once.
"""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from pausegate.interpreter.expressions import ExpressionError
from pausegate.interpreter.failures import NodeFailure
from pausegate.interpreter.graph import Edge
from pausegate.interpreter.state import At, Fork
from pausegate.interpreter.steps import log_skipped

if TYPE_CHECKING:
    from pausegate.interpreter.draft import Draft


def success_edges(edges: Iterable[Edge]) -> list[Edge]:
    return [edge for edge in edges if edge.type != "fault"]


def leave(run: "Draft", at: At, edges: Sequence[Edge]) -> Fork | None:
    """Move on from a node. Returns the fork that still has to choose, if there is a choice."""
    plain = [edge for edge in edges if edge.condition is None and not edge.is_default]
    if len(plain) == len(edges):
        _replace(run, at, plain)
        return None
    fork = run.add(
        Fork,
        at.parent,
        region=at.region,
        node=at.node,
        conditional=[edge.id for edge in edges if edge.condition is not None],
        defaults=[edge.id for edge in edges if edge.condition is None and edge.is_default],
        plain=[edge.id for edge in plain],
    )
    run.remove(at)
    return fork


def choose(run: "Draft", fork: Fork) -> None:
    """Follow the fork's next edge. It is called again when that path has ended."""
    edges = _edges_by_id(run, fork)
    while fork.conditional:
        edge = edges[fork.conditional[0]]
        is_true = fork.answers[edge.id] if edge.id in fork.answers else is_open(run, edge)
        del fork.conditional[0]
        if is_true:
            fork.matched = True
            return _follow(run, fork, [edge])
        _skip(run, fork, edge)
    defaults, fork.defaults = [edges[edge_id] for edge_id in fork.defaults], []
    if defaults and not fork.matched:
        return _follow(run, fork, defaults)
    for edge in defaults:
        _skip(run, fork, edge)
    return _replace(run, fork, [edges[edge_id] for edge_id in fork.plain])


def is_open(run: "Draft", edge: Edge) -> bool:
    try:
        return edge.condition is not None and run.test(edge.condition)
    except ExpressionError as error:
        raise NodeFailure(f"condition on edge '{edge.id}': {error}") from None


def answer_waiting_forks(run: "Draft", at: At) -> None:
    """Test now the conditions that wait for this path, which is about to pause.

    Tested after the pause, `amount <= 1000` could come true on the heels of `amount > 1000`, and
    the run would take both of two routes that were written as alternatives.
    """
    for fork in run.ancestors(at):
        if isinstance(fork, Fork):
            edges = _edges_by_id(run, fork)
            for edge_id in fork.conditional:
                if edge_id not in fork.answers:
                    with suppress(NodeFailure):  # it may read what the pause is about to supply
                        fork.answers[edge_id] = is_open(run, edges[edge_id])
            untrue = [edge_id for edge_id, is_true in fork.answers.items() if not is_true]
            run.pass_over(edges[edge_id] for edge_id in [*untrue, *fork.defaults])


def _skip(run: "Draft", fork: Fork, edge: Edge) -> None:
    log_skipped(run, fork, edge)
    run.pass_over([edge])


def _edges_by_id(run: "Draft", fork: Fork) -> dict[str, Edge]:
    return {edge.id: edge for edge in run.flow.edges_from[fork.node]}


def _follow(run: "Draft", fork: Fork, edges: Sequence[Edge]) -> None:
    if not (fork.conditional or fork.defaults or fork.plain):
        return _replace(run, fork, edges)
    for edge in edges:
        _arrive(run, fork.id, fork.region, edge)
    return None


def _replace(run: "Draft", position: At | Fork, edges: Sequence[Edge]) -> None:
    for edge in edges:
        _arrive(run, position.parent, position.region, edge)
    run.remove(position)


def _arrive(run: "Draft", parent: int | None, region: int, edge: Edge) -> None:
    run.progress.followed.setdefault(edge.source, set()).add(edge.id)
    run.arrive(parent, region, edge.target)
