"""The built-in node types, one module each."""

from typing import get_args

from pausegate.interpreter.graph import NODE_TYPES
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
from pausegate.interpreter.nodes.try_catch import TryCatch
from pausegate.interpreter.nodes.update_record import UpdateRecord
from pausegate.interpreter.nodes.wait import Wait

__all__ = ["NODE_TYPES", "Approval", "Call", "Decision", "Map", "Start", "Subflow", "Wait"]

for _kind in (
    *(Start, End, Assignment, Decision, Loop, Parallel, TryCatch, Subflow, Map),
    *(Wait, Screen, Approval, ApprovalRevise),
    *(GetRecord, CreateRecord, UpdateRecord, DeleteRecord, Http, ConnectorAction, NotifyNode, Script),
):
    NODE_TYPES[get_args(_kind.model_fields["type"].annotation)[0]] = _kind
