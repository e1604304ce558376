"""What `subflow` and `map` share: running another flow as a run of its own."""

from pausegate.interpreter.failures import GuardFailure
from pausegate.interpreter.messages import Event, StartChild, Subject
from pausegate.interpreter.schema import ObjectTemplate, Strict, TextTemplate, VariableName
from pausegate.interpreter.values import Json
from pausegate.interpreter.visit import Visit


class ChildConfig(Strict):
    flow_name: TextTemplate
    input: ObjectTemplate | None = None
    output_variable: VariableName | None = None

    older_spellings = {"flow": "flowName"}

    def start(self, visit: Visit, subject: Subject | None = None, index: int | None = None) -> None:
        """Without a `subject` of its own, the child is about its parent's record."""
        run = visit.run
        if not (name := visit.text(self.flow_name)):
            raise GuardFailure("flowName is empty once filled")
        if subject is None and "$record" in run.variables:
            subject = Subject(run.variables["$record"], run.origin.object_name)
        params, is_approved = visit.object("input", self.input), run.progress.approved is not None
        run.pin()
        visit.ask(
            StartChild(f"run_{visit.digest(index)}", visit.node.id, name, params, subject, index, is_approved)
        )


def output_of(visit: Visit, event: Event) -> Json:
    if event.data.get("wasApproved"):
        visit.run.approve(visit.run.from_outside())
    return event.data["output"]
