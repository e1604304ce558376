"""The built-in node types, one module each."""

from typing import get_args

from pausegate.interpreter.graph import NODE_TYPES, OLDER_TYPES, Node
from pausegate.interpreter.nodes.approval import Approval
from pausegate.interpreter.nodes.approval_revise import ApprovalRevise
from pausegate.interpreter.nodes.assignment import Assignment
from pausegate.interpreter.nodes.calls import Call
from pausegate.interpreter.nodes.connector_action import ConnectorAction
from pausegate.interpreter.nodes.create_record import CreateRecord
from pausegate.interpreter.nodes.decision import Decision
from pausegate.interpreter.nodes.delete_record import DeleteRecord
from pausegate.interpreter.nodes.end import End
from pausegate.interpreter.nodes.get_record import GetRecord
from pausegate.interpreter.nodes.http import Http
from pausegate.interpreter.nodes.loop import Loop
from pausegate.interpreter.nodes.map import Map
from pausegate.interpreter.nodes.notify import NotifyNode
from pausegate.interpreter.nodes.parallel import Parallel
from pausegate.interpreter.nodes.screen import Screen
from pausegate.interpreter.nodes.script import Script
from pausegate.interpreter.nodes.start import Start
from pausegate.interpreter.nodes.subflow import Subflow
from pausegate.interpreter.nodes.temporal_activity import TemporalActivity
from pausegate.interpreter.nodes.temporal_workflow import TemporalWorkflow
from pausegate.interpreter.nodes.try_catch import TryCatch
from pausegate.interpreter.nodes.update_record import UpdateRecord
from pausegate.interpreter.nodes.wait import Wait

__all__ = ["NODE_TYPES", "Approval", "Call", "Decision", "Map", "Start", "Subflow", "Wait", "register"]


def register(kind: type[Node]) -> None:
    names = get_args(kind.model_fields["type"].annotation)
    if len(names) != 1 or names[0] in OLDER_TYPES or NODE_TYPES.setdefault(names[0], kind) is not kind:
        raise TypeError(f"{kind.__name__} needs `type: Literal[…]` with one name that no other node type has")


for _kind in (
    *(Start, End, Assignment, Decision, Loop, Parallel, TryCatch, Subflow, Map),
    *(Wait, Screen, Approval, ApprovalRevise),
    *(GetRecord, CreateRecord, UpdateRecord, DeleteRecord),
    *(Http, ConnectorAction, TemporalActivity, TemporalWorkflow, NotifyNode, Script),
):
    register(_kind)
