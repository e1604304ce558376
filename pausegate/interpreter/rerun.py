"""Runs a flow anew on changed values, with the answers that it has had.

So every assignment and condition is evaluated again, in loops too, and nothing is done twice. The new
run stops at the first thing that it has no fitting answer to: mostly an approval of the changed values.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from itertools import zip_longest

import msgspec

from pausegate.interpreter.advance import advance
from pausegate.interpreter.beginning import Trigger
from pausegate.interpreter.draft import plain
from pausegate.interpreter.flow import Flow
from pausegate.interpreter.messages import (
    Ask,
    Dispatch,
    Ending,
    Event,
    EventKind,
    OpenPause,
    PauseKind,
    RecordCall,
    StartChild,
)
from pausegate.interpreter.recall import Answer, Known, place_of, signature
from pausegate.interpreter.state import Awaited, RunState
from pausegate.interpreter.values import JsonObject


class CannotRerun(Exception):
    """Going on could leave a finished write beside a route that does not have it."""


@dataclass
class Rerun:
    state: RunState
    steps: list[JsonObject] = field(default_factory=list)
    asked: dict[str, Ask] = field(default_factory=dict)
    ending: Ending | None = None


def awaited_in(state: RunState) -> dict[str, Ask]:
    return {key: msgspec.convert(entry, Awaited).effect for key, entry in state.get("awaiting", {}).items()}


def rerun(
    flow: Flow, state: RunState, old: Trigger, new: Trigger, history: list[Answer], written: Collection[str]
) -> Rerun:
    """`history` is the run's events in order, and `written` its effects that may have changed the world."""
    known = _by_place(history)
    before, after = _play(flow, old, known), _play(flow, new, known)
    if not after.asked.keys() >= set(written):
        raise CannotRerun(
            f"{_turning_point(before, after)}, and the route that it took has already written something"
        )

    changed = {
        place: ask
        for place, ask in after.asked.items()
        if place in before.asked and signature(ask) != signature(before.asked[place])
    }
    for ask in (changed[place] for place in written if place in changed):
        if not isinstance(ask, StartChild) and not flow.names_sent.isdisjoint(_names_given(flow, ask)):
            raise CannotRerun(
                f"'{ask.node_id}' has already written the old values, and its result would be sent"
            )

    is_recomputing = any(map(_is_computed, changed.values()))
    is_same_route = not any(
        place not in before.asked and not isinstance(ask, OpenPause) for place, ask in after.asked.items()
    )
    undone = _undone_approvals(flow, after) if is_same_route and not is_recomputing else set()
    final = _play(flow, new, _conditional(known, before, state, undone))
    ahead = [after.asked[place] for place in written if place not in final.asked]
    if is_recomputing and (sent := [ask for ask in ahead if not isinstance(ask, RecordCall)]):
        raise CannotRerun(
            f"values that led to the finished write at '{sent[0].node_id}' would have to be computed again"
        )
    return final


def _names_given(flow: Flow, write: Ask) -> set[str]:
    """Under which a write's result can be read."""
    config = flow.nodes_by_id[write.node_id].as_json().get("config", {})
    fields = write.fields if isinstance(write, RecordCall) and write.action == "update" else {}
    return {write.node_id, config.get("outputVariable") or write.node_id, *fields}


def _undone_approvals(flow: Flow, played: Rerun) -> set[str]:
    """Those of a round that was sent back to an earlier stage. They lead nowhere, and stand as history."""
    visits = [
        (place, ask)
        for place, ask in played.asked.items()
        if isinstance(ask, OpenPause) and ask.kind is PauseKind.APPROVAL
    ]
    last_seen: dict[tuple[str, str], int] = {}
    undone = set()
    for index, (_, ask) in enumerate(visits):
        region = ask.detail["region"]
        for place, earlier in visits[last_seen.get((ask.node_id, region), index) : index]:
            if earlier.detail["region"] == region and flow.share_a_cycle(earlier.node_id, ask.node_id):
                undone.add(place)
        last_seen[ask.node_id, region] = index
    return undone


def _by_place(history: list[Answer]) -> dict[str, Known]:
    """What succeeded in the end succeeds at once: the failure before it may have been repaired by hand."""
    grouped: dict[str, list[Answer]] = {}
    for answer in history:
        grouped.setdefault(place_of(answer.event.target), []).append(answer)
    for place, answers in grouped.items():
        if successes := [
            each for each in answers if each.event.kind not in (EventKind.FAILURE, EventKind.TIMER)
        ]:
            grouped[place] = [successes[-1]] * len(answers)
    return {place: Known(answers) for place, answers in grouped.items()}


def _conditional(
    known: Mapping[str, Known], before: Rerun, state: RunState, undone: Collection[str]
) -> dict[str, Known]:
    """The answers on the run's present route, each with what it was an answer to, where that matters."""
    awaited = set(map(place_of, awaited_in(state)))
    carried = msgspec.convert(state.get("known", {}), dict[str, Known])
    usable = {}
    for place, ask in before.asked.items():
        if place not in known:
            continue
        answers, only_for = known[place].answers, None
        if _is_computed(ask):
            if place in awaited:
                continue
            only_for = carried[place].only_for if place in carried else signature(ask)
        elif answers[0].event.data.get("decision") == "approve" and place not in undone:
            only_for = answers[0].event.target
        usable[place] = Known(answers, only_for)
    return usable


def _is_computed(ask: Ask) -> bool:
    """Whether its answer follows from what is asked, and asking again does no harm."""
    is_read = (isinstance(ask, Dispatch) and not ask.request.is_write) or (
        isinstance(ask, RecordCall) and ask.action == "get"
    )
    return is_read or isinstance(ask, StartChild)


def _play(flow: Flow, trigger: Trigger, known: Mapping[str, Known]) -> Rerun:
    assert trigger.started_at is not None
    played, now = Rerun({"known": plain(dict(known))}), trigger.started_at
    events = [Event("", EventKind.START, data=plain(trigger))]
    while True:
        proposal = advance(flow, played.state, events, now, watch=played.asked)
        proposal.changes.apply_to(played.state)
        played.steps += proposal.steps
        played.ending, events, now = proposal.ending, [], proposal.clock or now
        if not proposal.busy:
            return played


def _turning_point(before: Rerun, after: Rerun) -> str:
    last = None
    nothing: JsonObject = {}
    for old, new in zip_longest(before.steps, after.steps, fillvalue=nothing):
        if (old.get("nodeId"), old.get("status")) != (new.get("nodeId"), new.get("status")):
            if closed := old.get("skippedBy") or new.get("skippedBy"):
                return f"the condition on edge '{closed['edgeId']}' now answers differently"
            break
        last = old["nodeId"]
    return f"the run now takes another route after '{last}'"
