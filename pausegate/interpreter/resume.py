"""What a resume may write, and writing it."""

from collections.abc import Iterator

import msgspec
from msgspec import Struct

from pausegate.interpreter.failures import GuardFailure
from pausegate.interpreter.faults import Fault
from pausegate.interpreter.graph import Done, Edge
from pausegate.interpreter.messages import Event
from pausegate.interpreter.routing import is_open
from pausegate.interpreter.schema import MAX_NAME_LENGTH, suggest
from pausegate.interpreter.values import Json, JsonObject, is_same
from pausegate.interpreter.visit import Visit

MAX_NAMES = 200
_DOTTED = "a dotted name would write into another variable or a node's outputs"
RESERVED = frozenset({"record", "previous", "vars", "current_user"})


class Resume(Struct, frozen=True, omit_defaults=True, rename="camel"):
    """The data of a resume event."""

    inputs: JsonObject = {}
    output: JsonObject = {}
    branch_label: str | None = None


def reserved_writes(resume: Resume) -> Iterator[Fault]:
    """The names that no pause would take."""
    if len(resume.inputs) + len(resume.output) > MAX_NAMES:
        yield Fault((), f"a resume may write at most {MAX_NAMES} variables")
        return
    for part, names in (("inputs", resume.inputs), ("output", resume.output)):
        for name in names:
            if name.startswith("$"):
                yield Fault((part, name[:MAX_NAME_LENGTH]), "names that start with $ are reserved")
            elif not 0 < len(name) <= MAX_NAME_LENGTH:
                yield Fault((part, name[:MAX_NAME_LENGTH]), f"a name has 1 to {MAX_NAME_LENGTH} characters")


def forbidden_writes(visit: Visit, resume: Resume) -> Iterator[Fault]:
    """The parts of a resume that would overwrite what the run relies on."""
    if reserved := list(reserved_writes(resume)):
        yield from reserved
        return
    accepted = visit.node.accepted_names()
    for name, value in resume.inputs.items():
        problem = _changes_approved(visit, name, value)
        if problem := problem or (None if name in accepted else _protected(visit, name, value)):
            yield Fault(("inputs", name), problem)
    for key, value in resume.output.items():
        if problem := _output_problem(visit, key, value):
            yield Fault(("output", key), problem)
    labels = {edge.label for edge in visit.node.resumable_edges(visit) if edge.label}
    if resume.branch_label is not None and resume.branch_label not in labels:
        advice = suggest(resume.branch_label, labels)
        yield Fault(("branchLabel",), f"no edge that a resume may follow has this label; {advice}")


def _output_problem(visit: Visit, key: str, value: Json) -> str | None:
    if "." in key:
        return _DOTTED
    if visit.node.id in visit.run.variables:
        return f"it would be read as a field of the variable '{visit.node.id}'"
    return _changes_approved(visit, f"{visit.node.id}.{key}", value)


def _changes(visit: Visit, name: str, value: Json) -> bool:
    variables = visit.run.variables
    return name not in variables or not is_same(variables[name], value)


def _changes_approved(visit: Visit, name: str, value: Json) -> str | None:
    progress = visit.run.progress
    is_under_review = any(name in names for names in progress.under_review.values())
    # A node that supplied a value, and is reached again, begins another round of the same work.
    is_approved = name in (progress.approved or ()) and progress.outside.get(name) != visit.node.id
    if (is_under_review or is_approved) and _changes(visit, name, value):
        return "this value was put before an approver and cannot change"
    if (
        name in progress.waived
        and progress.outside.get(name) != visit.node.id
        and _changes(visit, name, value)
    ):
        return "with this value the run went round an approval, so it cannot change"
    return None


def _protected(visit: Visit, name: str, value: Json) -> str | None:
    flow, progress = visit.run.flow, visit.run.progress
    if "." in name:
        return _DOTTED
    if name in RESERVED:
        return "this name is reserved"
    if name in flow.nodes_by_id and all(variable.name != name for variable in flow.variables):
        return "this name holds a node's outputs"
    advice = "a resume may write it only where the screen's fields or the wait's inputSchema name it"
    if name in progress.computed:
        return f"a node computed this variable; {advice}"
    if not _changes(visit, name, value):
        return None
    if name in flow.constants:
        return f"this variable is not an input, and may steer a call or an approval; {advice}"
    if name in progress.pinned and progress.outside.get(name) != visit.node.id:
        return f"the run has already acted on this variable; {advice}"
    if progress.approved is not None or progress.under_review:
        return f"no approver has seen this value; {advice}"
    return None


def apply_resume(visit: Visit, event: Event) -> Done:
    resume = msgspec.convert(event.data, Resume)
    run = visit.run
    # The door checked this too, but another branch may have moved between its check and this turn.
    for fault in () if event.replayed else forbidden_writes(visit, resume):
        raise GuardFailure(f"the resume can no longer be applied: {fault.field}: {fault.message}")
    outputs = {f"{visit.node.id}.{key}": value for key, value in resume.output.items()}
    for name, value in (resume.inputs | outputs).items():
        run.bind(name, value)
        run.progress.outside[name] = visit.node.id
    edges = visit.node.resumable_edges(visit)
    return Done(
        edges=edges if resume.branch_label is None else _chosen_edges(visit, edges, resume.branch_label)
    )


def _chosen_edges(visit: Visit, edges: list[Edge], label: str) -> list[Edge]:
    """A caller's label narrows the choice, but never opens a default edge that a condition closes."""
    chosen = [edge for edge in edges if edge.label == label]
    others = (edge for edge in edges if edge.label != label)
    if any(edge.is_default for edge in chosen) and any(is_open(visit.run, edge) for edge in others):
        return [edge for edge in chosen if edge.condition is not None or not edge.is_default]
    return chosen
