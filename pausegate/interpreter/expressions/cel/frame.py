"""The state of one CEL evaluation, and the names it can read."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

from pausegate.interpreter.expressions.cel.kinds import Value
from pausegate.interpreter.expressions.cel.operators import member
from pausegate.interpreter.expressions.errors import ExpressionError, quoted
from pausegate.interpreter.expressions.limits import ITEMS_PER_STEP, Budget
from pausegate.interpreter.expressions.scope import MISSING, Scope, current_user, descend, find


@dataclass(slots=True)
class Frame:
    scope: Scope
    budget: Budget
    # The current item of each enclosing macro, by how deeply the macro is nested.
    items: dict[int, Value] = field(default_factory=dict)
    patterns_paid_for: set[str] = field(default_factory=set)

    def find(self, names: Sequence[str]) -> Value:
        """No variable can stand in for `vars` or `current_user`."""
        root = names[0]
        if root == "current_user":
            return descend(current_user(self.scope), names[1:])
        if root == "vars" or (root == "record" and not self._has_record()):
            value = find(self.scope, names[1:], self.budget)
            return {} if value is MISSING and len(names) == 1 else value
        return find(self.scope, names, self.budget)

    def read(self, names: Sequence[str]) -> Value:
        value = self.find(names)
        if value is not MISSING:
            return value
        if len(names) == 1:
            raise ExpressionError(f"no variable is named {quoted(names[0])}")
        # Going by the parent finds the first name that is at fault.
        return member(self.read(names[:-1]), names[-1])

    def _has_record(self) -> bool:
        variables = self.scope.variables
        if "record" in variables:
            return True
        self.budget.spend(len(variables) * 2 // ITEMS_PER_STEP)
        return any(name.startswith("record.") for name in variables)


Program: TypeAlias = Callable[[Frame], Value]
