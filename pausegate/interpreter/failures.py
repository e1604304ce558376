"""The ways in which a node does not succeed."""

from pausegate.interpreter.values import JsonObject


class NodeFailure(Exception):
    def __init__(self, message: str, output: JsonObject | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.output = output


class GuardFailure(NodeFailure):
    """The flow itself is wrong for these values, so no handler in the flow may swallow it."""


class Refusal(NodeFailure):
    """Somebody, or the flow, said no: the whole run ends as refused."""
