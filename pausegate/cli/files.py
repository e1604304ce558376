"""Reads the files that people write, and places each fault at its line."""

from collections.abc import Iterable
from pathlib import Path

from pausegate.cli.documents import Document, DocumentError, read_document
from pausegate.errors import ValidationFailed
from pausegate.interpreter.faults import Fault
from pausegate.interpreter.flow import Flow
from pausegate.interpreter.schema import Model, checked
from pausegate.interpreter.validation import InvalidFlowError, validate_flow

SUFFIXES = (".json", ".yaml", ".yml")


def located(path: Path, line: int | None, problem: str) -> str:
    return f"{path}:{line}: {problem}" if line else f"{path}: {problem}"


def read_file(path: Path) -> Document:
    try:
        return read_document(path)
    except DocumentError as error:
        raise ValidationFailed(located(path, error.line, error.problem)) from None


def read_model(path: Path, model: type[Model]) -> Model:
    read, faults = checked(model, (document := read_file(path)).value)
    if read is None:
        raise ValidationFailed("\n".join(_placed(path, document, faults)))
    return read


def read_flow(path: Path) -> tuple[Flow | None, list[str]]:
    """The flow, or its faults."""
    try:
        return validate_flow((document := read_file(path)).value), []
    except ValidationFailed as error:
        return None, [error.message]
    except InvalidFlowError as error:
        return None, _placed(path, document, error.faults)


def _placed(path: Path, document: Document, faults: Iterable[Fault]) -> list[str]:
    placed = sorted((document.line(fault.path), f"{fault.field}: {fault.message}") for fault in faults)
    return [located(path, line, problem) for line, problem in placed]


def read_flow_folder(folder: Path, *leave_out: Path | None) -> list[Flow]:
    """Every flow directly in the folder, or an error that lists every fault."""
    flows: dict[str, Flow] = {}
    faults = []
    for path in sorted(folder.iterdir()):
        is_flow = path.suffix.lower() in SUFFIXES and not path.name.startswith(".")
        if not is_flow or any(other and other.resolve() == path.resolve() for other in leave_out):
            continue
        flow, own_faults = read_flow(path)
        faults += own_faults
        if flow and flows.setdefault(flow.name, flow) is not flow:
            faults.append(located(path, None, f"another file also has a flow named '{flow.name}'"))
    if faults or not flows:
        raise ValidationFailed("\n".join(faults) or f"{folder} has no .json, .yaml or .yml file")
    return list(flows.values())
