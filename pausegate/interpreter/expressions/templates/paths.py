"""What a dotted path in a placeholder refers to."""

from pausegate.interpreter.expressions.limits import Budget
from pausegate.interpreter.expressions.scope import MISSING, Scope, current_user, descend, field, find
from pausegate.interpreter.expressions.templates.operations import Absent, Value

_USER_FIELDS = {"Id": "id", "Email": "email"}


def read_path(names: tuple[str, ...], scope: Scope, budget: Budget) -> Value:
    """No variable can stand in for `$User` or `current_user`."""
    if names[0] in ("$User", "current_user"):
        fields = [_USER_FIELDS.get(name, name) for name in names[1:2]] + list(names[2:])
        value = descend(current_user(scope), fields, _child)
    else:
        value = find(scope, names, budget, _child)
    return Absent(".".join(names)) if value is MISSING else value


def _child(value: Value, name: str) -> Value:
    if name == "length" and isinstance(value, list | str):
        return len(value)
    if isinstance(value, list) and name.isdecimal() and len(name) < 19 and int(name) < len(value):
        return value[int(name)]
    return field(value, name)
