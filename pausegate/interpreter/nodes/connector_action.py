from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Annotated, Literal, Self

from pydantic import Field, ValidationError, model_validator

from pausegate.interpreter.faults import Fault
from pausegate.interpreter.fields import Template, TextTemplate
from pausegate.interpreter.graph import Done, Edge
from pausegate.interpreter.messages import Ask, Event
from pausegate.interpreter.nodes.calls import Call, HttpConfig, Message, Sending
from pausegate.interpreter.schema import Name, Strict, fault_of, reject
from pausegate.interpreter.visit import Visit

ANY_REQUEST = "request"


class RequestInput(Message):
    path: TextTemplate = ""


class ConnectorConfig(Strict):
    connector_id: Name
    action_id: Annotated[Name, Field(pattern=r"^[\w-]+([./][\w-]+)*$")]
    input: dict[str, Template] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _input_fits_action(self) -> Self:
        try:
            if self.action_id == ANY_REQUEST:
                RequestInput.model_validate(self.input)
        except ValidationError as error:
            reject(fault_of(details).below("input") for details in error.errors())
        return self


class ConnectorAction(Call):
    """Calls a connection: as the input says for the action `request`, else by a POST to the action's name."""

    type: Literal["connector_action"]
    connector_config: ConnectorConfig
    config: Sending = Field(default_factory=Sending)

    @cached_property
    def call(self) -> HttpConfig:
        action = self.connector_config
        message = {"method": "POST", "path": f"/{action.action_id}", "body": action.input}
        if action.action_id == ANY_REQUEST:
            message = {"path": "", **action.input}
        url = message.pop("path")
        if isinstance(url, str) and url[:1].isalnum() and "://" not in url:
            url = f"/{url}"
        return HttpConfig.model_validate(
            self.config.as_json() | message | {"url": url, "connection": action.connector_id}
        )

    def wake(self, visit: Visit, asked: Ask, event: Event) -> Done:
        return Done(event.data | {"ok": True, "body": event.data["response"]})

    def faults(self, edges: Sequence[Edge]) -> Iterator[Fault]:
        for fault in self.call.faults():
            place = ("config",) if fault.path[0] == "idempotency" else ("connectorConfig", "input")
            yield Fault(
                (
                    *place,
                    *("path" if part == "url" and len(fault.path) == 1 else part for part in fault.path),
                ),
                fault.message,
            )
