"""What an approval's author can set. The approvals service reads the same model."""

from collections.abc import Iterator
from datetime import timedelta
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from pausegate.interpreter.expressions import (
    ExpressionError,
    check_cel,
    is_constant,
)
from pausegate.interpreter.faults import Fault
from pausegate.interpreter.fields import Duration, Number, ObjectTemplate, VariableName, source_of
from pausegate.interpreter.schema import Name, Strict

OWN_OUTPUTS = ("decision", "requestId", "autoApproved", "autoRejected")


def _hours(hours: Any) -> Any:
    if not 1 <= hours * 36_000 <= 36_000 * 24 * 3660:
        raise ValueError("must be between a tenth of a second and ten years, in hours")
    return hours


Hours = Annotated[Number, AfterValidator(_hours)]


def hours(count: Any) -> timedelta:
    return timedelta(hours=float(count))


class Approver(Strict):
    type: Literal[
        "user",
        "position",
        "team",
        "department",
        "field",
        "manager",
        "expression",
        "org_membership_level",
        "role",
    ]
    value: Annotated[
        str,
        Field(max_length=2000),
        BeforeValidator(source_of),
    ] = ""
    group: Name | None = None
    resolve_as: Literal["user", "position", "team", "department"] | None = None

    def faults(self) -> Iterator[Fault]:
        if self.type == "expression":
            try:
                check_cel(self.value)
            except ExpressionError as error:
                yield Fault(("value",), str(error))
        elif not is_constant(self.value):
            yield Fault(("value",), "is not a template; use the type 'field' or 'expression'")
        elif "value" not in self.model_fields_set and self.type != "manager":
            yield Fault(("value",), "is required", "required")
        if self.resolve_as and self.type not in ("expression", "field"):
            yield Fault(("resolveAs",), "only an expression or a field has results to expand")


class DecisionOutput(Strict):
    key: VariableName
    label: str | None = None
    type: Literal["text", "number", "boolean", "user", "position", "team", "department"] | None = None
    multiple: bool = False
    required: bool = False


class Escalation(Strict):
    enabled: bool = True
    timeout_hours: Hours
    action: Literal["reassign", "auto_approve", "auto_reject", "notify"] = "notify"
    escalate_to: Name | None = None
    notify_submitter: bool = True


Approvers = Annotated[list[Approver], Field(min_length=1, max_length=100)]
Names = Annotated[list[Name], Field(max_length=100)]
_KeyOrOutput = BeforeValidator(
    lambda value: {"key": value} if isinstance(value, str) else value,
    json_schema_input_type=DecisionOutput | str,
)


class ApprovalConfig(Strict):
    approvers: Approvers
    behavior: Literal["first_response", "unanimous", "quorum", "per_group"] = "first_response"
    min_approvals: Annotated[int, Field(ge=1, le=100)] | None = None
    on_empty_approvers: Literal["admin_rescue", "fallback", "fail", "auto_approve"] = "admin_rescue"
    fallback_approvers: Approvers | None = None
    exclude_submitter: bool = True
    distinct_from: Names = Field(default_factory=list)
    lock_record: bool = True
    approval_status_field: Name | None = None
    decision_outputs: Annotated[list[Annotated[DecisionOutput, _KeyOrOutput]], Field(max_length=100)] = Field(
        default_factory=list
    )
    max_revisions: Annotated[int, Field(ge=0, le=50)] = 3
    hide_fields: Names = Field(default_factory=list)
    escalation: Escalation | None = None
    remind_every_hours: Hours | None = None
    expires_after: Duration | None = None
    subject: ObjectTemplate | None = None
    binds: Names = Field(default_factory=list)
    on_change: Literal["ask_again", "fail"] = "ask_again"

    advice = {
        "quorum": "write behavior 'quorum' and 'minApprovals'",
        "timeoutHours": "it goes in 'escalation'",
    }

    @property
    def active_escalation(self) -> Escalation | None:
        return self.escalation if self.escalation and self.escalation.enabled else None

    def faults(self) -> Iterator[Fault]:
        for key, entries in (("approvers", self.approvers), ("fallbackApprovers", self.fallback_approvers)):
            for index, approver in enumerate(entries or ()):
                yield from (fault.below(key, index) for fault in approver.faults())
        if self.min_approvals and self.behavior not in ("quorum", "per_group"):
            yield Fault(("minApprovals",), "counts only with the behavior 'quorum' or 'per_group'")
        if (self.on_empty_approvers == "fallback") != bool(self.fallback_approvers):
            yield Fault(("fallbackApprovers",), "goes together with onEmptyApprovers: 'fallback'")
        keys = [output.key for output in self.decision_outputs]
        for index, key in enumerate(keys):
            if key in OWN_OUTPUTS or "." in key or key in keys[:index]:
                yield Fault(("decisionOutputs", index), f"'{key}' is taken, or has a dot; choose another key")
        if escalation := self.active_escalation:
            if escalation.action == "reassign" and not escalation.escalate_to:
                yield Fault(("escalation", "escalateTo"), "is required to reassign", "required")
            if escalation.action == "auto_approve" and any(each.required for each in self.decision_outputs):
                yield Fault(("escalation", "action"), "cannot supply the required decision outputs")
