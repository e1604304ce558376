"""A request's snapshot, and how it differs from the round before."""

from collections.abc import Iterator

from pausegate.interpreter.hiding import HIDDEN, without_fields
from pausegate.interpreter.nodes.approval_config import ApprovalConfig
from pausegate.interpreter.values import JsonObject, is_same
from pausegate.records.contract import STAMPS

REQUESTS = "$requests"
INPUT = "$input."


def payload_of(rules: ApprovalConfig, shown: JsonObject, record: JsonObject) -> JsonObject:
    """An input that shares a field's name but not its value is shown beside it."""
    if "subject" in shown:
        payload = shown["subject"]
    else:
        inputs = {
            name: value
            for name, value in shown["inputs"].items()
            if not (name in record and is_same(record[name], value))
        }
        # A hidden field's value may have come by a way that no template names.
        secrets = [record[name] for name in rules.hide_fields if record.get(name)]
        inputs |= {
            name: HIDDEN for name in inputs if any(is_same(inputs[name], secret) for secret in secrets)
        }
        payload = record | {INPUT + name if name in record else name: value for name, value in inputs.items()}
    visible: JsonObject = without_fields(
        payload | ({REQUESTS: shown["requests"]} if shown["requests"] else {}), rules.hide_fields
    )
    return visible


def differences(rules: ApprovalConfig, before: JsonObject, after: JsonObject) -> list[JsonObject]:
    bookkeeping = (*STAMPS, rules.approval_status_field)
    return [change for change in _differences(before, after, "") if change["field"] not in bookkeeping]


def _differences(before: JsonObject, after: JsonObject, prefix: str) -> Iterator[JsonObject]:
    for name in before | after:
        old, new = before.get(name), after.get(name)
        if isinstance(old, dict) and isinstance(new, dict):
            yield from _differences(old, new, f"{prefix}{name}.")
        elif not is_same(old, new):
            yield {"field": prefix + name, "from": old, "to": new}
