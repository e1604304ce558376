"""The built-in node types, one module each."""

from typing import get_args

from pausegate.interpreter.graph import NODE_TYPES
from pausegate.interpreter.nodes.approval import Approval
from pausegate.interpreter.nodes.assignment import Assignment
from pausegate.interpreter.nodes.decision import Decision
from pausegate.interpreter.nodes.end import End
from pausegate.interpreter.nodes.http import Http
from pausegate.interpreter.nodes.screen import Screen
from pausegate.interpreter.nodes.start import Start
from pausegate.interpreter.nodes.wait import Wait

__all__ = ["Approval", "Screen", "Start"]

for _kind in (Start, End, Assignment, Decision, Wait, Screen, Approval, Http):
    NODE_TYPES.update(dict.fromkeys(get_args(_kind.model_fields["type"].annotation), _kind))
