"""Whether a node takes a resume's body. It needs no store, so `FlowRun` refuses as the API does."""

from pausegate.errors import InvalidScreenInput, InvalidSignal
from pausegate.interpreter.resume import Resume, forbidden_writes
from pausegate.interpreter.visit import Visit


def require_acceptable(visit: Visit, resume: Resume) -> None:
    answers = list(visit.node.answer_faults(visit, resume.inputs))
    forbidden = list(forbidden_writes(visit, resume))
    # On a screen, a reserved name is the graver fault; any other stray key is just not one of its fields.
    if visit.node.type == "screen" and answers and not any(name.startswith("$") for name in resume.inputs):
        raise InvalidScreenInput.of("The answers were refused", answers)
    if forbidden or answers:
        raise InvalidSignal.of("The resume was refused", forbidden or answers)
