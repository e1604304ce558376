"""Who is calling, and what their roles or their key let them do."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from typing import Literal, Self

from pausegate.errors import PermissionDenied
from pausegate.interpreter.values import JsonObject


class Action(StrEnum):
    START = "start"
    RESUME = "resume"
    SIGNAL = "signal"
    REQUESTS = "requests"
    RECORDS = "records"
    READ_RUNS = "read_runs"
    PUBLISH = "publish"
    REPAIR = "repair"
    AUDIT = "audit"
    MONITOR = "monitor"
    CONNECTIONS = "connections"
    DIRECTORY = "directory"


MOVING_RUNS = frozenset({Action.START, Action.RESUME, Action.SIGNAL})
# What every user may try. Each run, request and object then has rules of its own.
EVERYDAY = MOVING_RUNS | {Action.REQUESTS, Action.RECORDS}
# These cannot be narrowed to some flows.
INSTALLATION_WIDE = frozenset(Action) - EVERYDAY - {Action.READ_RUNS}

Role = Literal["author", "operator", "auditor", "admin"]
ROLES: dict[str, frozenset[Action]] = {
    "author": frozenset({Action.PUBLISH}),
    "operator": frozenset({Action.READ_RUNS, Action.REPAIR, Action.MONITOR}),
    "auditor": frozenset({Action.READ_RUNS, Action.AUDIT}),
    "admin": frozenset(Action),
}


@dataclass(frozen=True)
class Caller:
    """A user, or a service's key."""

    id: str
    name: str
    email: str | None = None
    actions: frozenset[Action] = EVERYDAY
    is_admin: bool = False
    # Where these two name anything, a key is limited to it.
    granted_flows: frozenset[str] = frozenset()
    granted_signals: frozenset[str] = frozenset()
    may_submit_for_users: bool = False

    @classmethod
    def user(cls, user_id: str, name: str, email: str | None, roles: Iterable[str]) -> Self:
        actions = EVERYDAY.union(*(ROLES.get(role, ()) for role in roles))
        return cls(user_id, name, email, actions, "admin" in roles)

    def may(self, *any_of: Action) -> bool:
        return not self.actions.isdisjoint(any_of)

    def require(self, *any_of: Action) -> None:
        if not self.may(*any_of):
            roles = " or ".join(role for role in ROLES if not ROLES[role].isdisjoint(any_of))
            raise PermissionDenied(
                f"This key is not granted '{any_of[0]}'" if ":" in self.id else f"This needs the role {roles}"
            )

    def require_admin(self, action: str) -> None:
        if not self.is_admin:
            raise PermissionDenied(f"Only an admin may {action}")

    @property
    def sees_everything(self) -> bool:
        return self.may(Action.READ_RUNS, Action.AUDIT) and not self.granted_flows

    def is_granted(self, flow_name: str) -> bool:
        return self.is_admin or flow_name in self.granted_flows

    def may_use(self, flow_name: str | None) -> bool:
        """None stands for all flows."""
        return not self.granted_flows or flow_name in self.granted_flows

    def require_use(self, flow_name: str | None, action: Action | None = None) -> None:
        if action:
            self.require(action)
        if not self.may_use(flow_name):
            what = f"the flow '{flow_name}'" if flow_name else "every flow; name one"
            raise PermissionDenied(f"This key is not granted {what}")

    def as_user(self) -> JsonObject:
        return {"id": self.id, "name": self.name, "email": self.email}
