"""What `subflow` and `map` share: running another flow as a run of its own."""

from pausegate.interpreter.failures import GuardFailure
from pausegate.interpreter.fields import ObjectTemplate, TextTemplate, VariableName
from pausegate.interpreter.messages import Event, StartChild, Subject
from pausegate.interpreter.nodes.items import identity_of
from pausegate.interpreter.schema import Strict
from pausegate.interpreter.values import Json
from pausegate.interpreter.visit import Visit


class ChildConfig(Strict):
    flow_name: TextTemplate
    input: ObjectTemplate | None = None
    output_variable: VariableName | None = None

    older_spellings = {"flow": "flowName"}

    def start(self, visit: Visit, subject: Subject | None = None, index: int | None = None) -> StartChild:
        """Without a `subject` of its own, the child is about its parent's record."""
        run, origin = visit.run, visit.run.origin
        if not (name := visit.text(self.flow_name)):
            raise GuardFailure("flowName is empty once filled")
        if subject is None and "$record" in run.variables:
            subject = Subject(
                run.variables["$record"],
                origin.object_name,
                origin.edits,
                origin.revision,
                run.progress.written,
            )
        params, is_approved = visit.object("input", self.input), run.progress.approved is not None
        child_id = f"run_{visit.digest(None if index is None else identity_of(visit, index))}"
        visit.ask(child := StartChild(child_id, visit.node.id, name, params, subject, index, is_approved))
        return child


def output_of(visit: Visit, event: Event) -> Json:
    if event.data.get("wasApproved"):
        visit.run.follow_writes({}, is_approved=True)
        visit.run.approve(visit.run.progress.under_review[visit.at.id])
    if event.data.get("wasAnswered"):
        visit.memory["wasAnswered"] = True
    return event.data["output"]


def keep_output(visit: Visit, config: ChildConfig, key: str, output: Json) -> None:
    """What people told a child came from outside as much as what they tell its parent."""
    visit.assign(config.output_variable, output)
    if visit.memory.get("wasAnswered"):
        visit.run.progress.outside[config.output_variable or f"{visit.node.id}.{key}"] = visit.node.id
