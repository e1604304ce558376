from base64 import b64decode
from collections.abc import Iterator, Sequence
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from pausegate.interpreter.failures import GuardFailure
from pausegate.interpreter.faults import Fault
from pausegate.interpreter.fields import Cel, TextTemplate
from pausegate.interpreter.graph import Done, Edge, Node
from pausegate.interpreter.schedules import EVERY_MORNING, Schedule, ScheduleOrCron, TimeRelative
from pausegate.interpreter.schema import Name, Strict
from pausegate.interpreter.visit import Visit

TriggerType = Literal[
    "record-before-create", "record-before-insert", "record-before-update", "record-before-delete",
    "record-before-write", "record-after-create", "record-after-insert", "record-after-update",
    "record-after-delete", "record-after-write", "schedule", "time_relative", "api", "manual",
]  # fmt: skip
_OPERATIONS = {"insert": ("create",), "write": ("create", "update")}
STANDARD_SECRET = "whsec_"


def _secret(secret: str) -> str:
    if secret.startswith(STANDARD_SECRET) and not b64decode(secret.removeprefix(STANDARD_SECRET) + "=="):
        raise ValueError(f"needs a key in base64 after {STANDARD_SECRET}")
    return secret


class StartConfig(Strict):
    condition: Cel | None = None
    business_key: TextTemplate | None = None
    trigger_type: TriggerType | None = None
    object_name: Name | None = None
    expand: list[Name] | None = None
    schedule: ScheduleOrCron | None = None
    time_relative: TimeRelative | None = None
    hook_id: Annotated[Name, Field(pattern=r"^[A-Za-z0-9_-]+$")] | None = None
    secret: Annotated[str, Field(min_length=1), AfterValidator(_secret)] | None = None

    older_spellings = {"object": "objectName"}
    advice = {
        "criteria": "write a CEL 'condition'",
        **dict.fromkeys(("cron", "timezone"), "write 'schedule': {'type': 'cron', 'expression', 'timezone'}"),
    }

    @property
    def record_operations(self) -> tuple[str, ...]:
        """The writes to `object_name` that start the flow."""
        if not (self.trigger_type or "").startswith("record-"):
            return ()
        operation = str(self.trigger_type).rpartition("-")[2]
        return _OPERATIONS.get(operation, (operation,))

    @property
    def timetable(self) -> Schedule | None:
        return self.schedule or (EVERY_MORNING if self.time_relative else None)

    @property
    def starts_by_itself(self) -> bool:
        return bool(self.record_operations or self.timetable or self.secret)


class Start(Node):
    """Where a run begins, and what starts it. A false condition starts nothing."""

    type: Literal["start"]
    config: StartConfig = Field(default_factory=StartConfig)

    def enter(self, visit: Visit) -> Done:
        if error := visit.run.origin.error:
            raise GuardFailure(error)
        return Done()

    def faults(self, edges: Sequence[Edge]) -> Iterator[Fault]:
        config, kind = self.config, self.config.trigger_type
        for key, is_missing, what in [
            ("objectName", config.record_operations and not config.object_name, "a record trigger"),
            ("schedule", kind == "schedule" and not config.timetable, "this trigger type"),
            ("timeRelative", kind == "time_relative" and not config.time_relative, "this trigger type"),
            (
                "secret",
                (config.hook_id or kind == "api") and not config.secret,
                "a webhook, whose every call is signed",
            ),
        ]:
            if is_missing:
                yield Fault(("config", key), f"is required for {what}", "required")
        if config.expand and not config.record_operations:
            yield Fault(("config", "expand"), "only a record trigger has a record to expand")
        if kind == "manual" and config.starts_by_itself:
            yield Fault(("config", "triggerType"), "a flow with a schedule or a webhook is not manual")
