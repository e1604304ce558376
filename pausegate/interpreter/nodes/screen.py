from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Annotated, Literal

from pydantic import Field

from pausegate.interpreter.expressions import ExpressionError, Scope, holds
from pausegate.interpreter.faults import Fault, repeats
from pausegate.interpreter.fields import ObjectTemplate, TextTemplate, VariableName
from pausegate.interpreter.graph import Authority, Done, Edge, Node
from pausegate.interpreter.messages import Ask, Event, PauseKind
from pausegate.interpreter.nodes.screen_fields import ScreenField, is_blank
from pausegate.interpreter.resume import MAX_NAMES, apply_resume
from pausegate.interpreter.schema import Name, Strict
from pausegate.interpreter.values import JsonObject
from pausegate.interpreter.visit import Visit


class ScreenConfig(Strict):
    title: TextTemplate | None = None
    description: TextTemplate | None = None
    fields: Annotated[list[ScreenField], Field(max_length=MAX_NAMES)] = Field(default_factory=list)
    wait_for_input: bool | None = None
    # An object form: the client saves a record itself, and resumes with its id.
    object_name: Name | None = None
    mode: Literal["create", "edit"] | None = None
    record_id: TextTemplate | None = None
    defaults: ObjectTemplate | None = None
    id_variable: VariableName | None = None


class Screen(Node):
    """Pauses until a person has answered its fields."""

    type: Literal["screen"]
    config: ScreenConfig = Field(default_factory=ScreenConfig)

    resumed_by = Authority.CALLER

    def enter(self, visit: Visit) -> Done | None:
        config = self.config
        pauses = config.wait_for_input
        if pauses is None:
            pauses = bool(config.object_name or (config.fields and not self._answered_by_trigger(visit)))
        if not pauses:
            return Done()
        visit.pause(PauseKind.SCREEN, detail=self._shown(visit))
        return None

    def _answered_by_trigger(self, visit: Visit) -> bool:
        run = visit.run
        answers = {name: run.variables[name] for name in run.origin.supplied if name in self.accepted_names()}
        # A later visit is the flow asking again, which the same answers cannot satisfy.
        return visit.at.visit == 1 and bool(answers) and not any(self.answer_faults(visit, answers))

    def _shown(self, visit: Visit) -> JsonObject:
        config = self.config
        screen: JsonObject = {
            "nodeId": self.id,
            "title": visit.text(config.title) or self.label,
            "fields": [],
        }
        if config.description is not None:
            screen["description"] = visit.text(config.description)
        if config.object_name:
            screen |= {
                "kind": "object-form",
                "objectName": config.object_name,
                "mode": config.mode or "create",
                "recordId": visit.text(config.record_id) or None,
                "defaults": config.defaults and visit.object("defaults", config.defaults),
                "idVariable": config.id_variable,
            }
        for field in config.fields:
            shown = field.as_json()
            if "defaultValue" in shown:
                shown["defaultValue"] = visit.render(field.default_value)
            screen["fields"].append(shown)
        return screen

    def wake(self, visit: Visit, asked: Ask, event: Event) -> Done:
        return apply_resume(visit, event)

    def accepted_names(self) -> frozenset[str]:
        return frozenset(
            filter(None, [self.config.id_variable, *(field.name for field in self.config.fields)])
        )

    def answer_faults(self, visit: Visit, inputs: JsonObject) -> Iterator[Fault]:
        names = self.accepted_names()
        for name in inputs:
            if name not in names:
                yield Fault((name,), "is not a field of this screen", "unknown_field")
        if not isinstance(inputs.get(self.config.id_variable or ""), str | None):
            yield Fault((self.config.id_variable or "",), "must be the record's id, as text")
        scope = self._scope_with(visit, inputs)
        for field in self.config.fields:
            value = inputs.get(field.name)
            if is_blank(value) and field.required and _is_visible(field, scope):
                yield Fault((field.name,), "is required", "required")
            elif value not in (None, "") and (problem := field.problem_with(value)):
                yield Fault((field.name,), problem)

    def hidden_fields(self, visit: Visit, answers: JsonObject) -> list[str]:
        """An answer that is hidden counts for no other field's condition."""
        hidden: list[str] = []
        for _ in self.config.fields:
            scope = self._scope_with(visit, {name: answers[name] for name in answers if name not in hidden})
            before, hidden = (
                hidden,
                [field.name for field in self.config.fields if not _is_visible(field, scope)],
            )
            if hidden == before:
                break
        return hidden

    def _scope_with(self, visit: Visit, answers: JsonObject) -> Scope:
        return replace(
            visit.scope, variables=dict.fromkeys(self.accepted_names()) | visit.run.variables | answers
        )

    def faults(self, edges: Sequence[Edge]) -> Iterator[Fault]:
        if self.timeout_ms is not None:
            yield Fault(("timeoutMs",), "a screen waits until it is answered")
        config = self.config
        for key in ("mode", "recordId", "defaults", "idVariable"):
            if config.as_json().get(key) is not None and not config.object_name:
                yield Fault(("config", key), "only an object form has this; add 'objectName'")
        if config.object_name and config.fields:
            yield Fault(("config", "fields"), "an object form shows the object's own fields")
        yield from repeats(
            (("config", "fields", at, "name"), each.name) for at, each in enumerate(config.fields)
        )


def _is_visible(field: ScreenField, scope: Scope) -> bool:
    try:
        return field.visible_when is None or holds(field.visible_when, scope)
    except ExpressionError:
        return True  # a condition that cannot be evaluated lifts no requirement
