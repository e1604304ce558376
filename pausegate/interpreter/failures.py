"""The ways in which a node does not succeed."""

from enum import StrEnum

from msgspec import Struct

from pausegate.interpreter.values import JsonObject


class FailureKind(StrEnum):
    # The only kind that a fault edge, a catch or a retry may take.
    ERROR = "error"
    # The flow itself is wrong for these values.
    GUARD = "guard"
    # A guard failure that passes up through every parent run.
    NESTING = "nesting"
    # Somebody, or the flow, said no: the run and its parents end as refused.
    REFUSAL = "refusal"


class Failure(Struct, frozen=True, omit_defaults=True):
    """Also the data of a failure event, where `node` and `effect` are empty."""

    message: str
    kind: FailureKind = FailureKind.ERROR
    output: JsonObject | None = None
    node: str = ""
    # The effect whose answer it was, or led to it.
    effect: str = ""


class NodeFailure(Exception):
    kind = FailureKind.ERROR


class GuardFailure(NodeFailure):
    kind = FailureKind.GUARD


class Refusal(NodeFailure):
    kind = FailureKind.REFUSAL
