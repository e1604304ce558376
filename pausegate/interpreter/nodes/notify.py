from collections.abc import Iterator, Sequence
from typing import Literal

from pausegate.interpreter.expressions import as_text
from pausegate.interpreter.failures import GuardFailure, NodeFailure
from pausegate.interpreter.faults import Fault
from pausegate.interpreter.fields import ObjectTemplate, Template, TextTemplate
from pausegate.interpreter.graph import Edge, Node
from pausegate.interpreter.messages import Notify
from pausegate.interpreter.schema import Name, Strict
from pausegate.interpreter.values import Json
from pausegate.interpreter.visit import Visit

_TEXT_KEYS = ("message", "topic", "action_url", "source_object", "source_id", "actor_id")


class NotifyConfig(Strict):
    recipients: Template
    title: TextTemplate | None = None
    message: TextTemplate | None = None
    topic: TextTemplate | None = None
    action_url: TextTemplate | None = None
    channels: Template = None
    severity: Literal["info", "warning", "critical"] | None = None
    template: Name | None = None
    template_data: ObjectTemplate | None = None
    payload: ObjectTemplate | None = None
    source_object: TextTemplate | None = None
    source_id: TextTemplate | None = None
    actor_id: TextTemplate | None = None

    older_spellings = {"to": "recipients", "subject": "title", "body": "message", "url": "actionUrl"}


class NotifyNode(Node):
    """Tells people something, in their inbox and by mail or webhook where those are set up."""

    type: Literal["notify"]
    config: NotifyConfig

    def enter(self, visit: Visit) -> None:
        config = self.config
        if not (recipients := list(_flattened(visit.render(config.recipients)))):
            raise NodeFailure("there is nobody to notify")
        if not (title := visit.text(config.title) or config.template):
            raise GuardFailure("title is empty once filled")
        payload = visit.object("payload", config.payload)
        if config.template:
            payload = payload | {
                "template": config.template,
                "templateData": visit.object("templateData", config.template_data),
            }
        notice = {key: visit.text(getattr(config, key)) or None for key in _TEXT_KEYS} | {
            "recipients": recipients,
            "title": title,
            "severity": config.severity,
            "channels": list(_flattened(visit.render(config.channels))) or None,
            "payload": payload or None,
        }
        visit.ask(Notify(f"ntc_{visit.digest()}", self.id, notice))

    def faults(self, edges: Sequence[Edge]) -> Iterator[Fault]:
        if self.config.title is None and self.config.template is None:
            yield Fault(("config", "title"), "is required", "required")
        if self.config.template_data is not None and self.config.template is None:
            yield Fault(("config", "templateData"), "needs a 'template'")


def _flattened(value: Json) -> Iterator[str]:
    """One name, or lists of them to any depth, without the blanks."""
    if isinstance(value, list):
        for item in value:
            yield from _flattened(item)
    elif text := as_text(value).strip():
        yield text
