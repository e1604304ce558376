"""What Temporal's UI shows of a run. It names nodes and signals, and none of the run's values."""

from pausegate.interpreter.messages import ALARMS
from pausegate.runs.lifecycle import Outstanding
from pausegate.runs.run import Run
from pausegate.runs.turns import SEARCH_ATTRIBUTES

SHOWN = 10


def details_of(run: Run, outstanding: Outstanding) -> str:
    """In Markdown."""
    waits = [
        f"at `{node.replace('`', '')}`, waiting for `{what.replace('`', '')}`"
        for node, what in _waits(outstanding)
    ]
    return f"`{run.flow_name}` " + ("; ".join(waits) or "waits for a child run or a timer")


def attributes_of(run: Run, outstanding: Outstanding) -> dict[str, list[str]]:
    waits = _waits(outstanding)
    words = [[run.flow_name], sorted({node for node, _ in waits}), sorted({what for _, what in waits})]
    return dict(zip(SEARCH_ATTRIBUTES, words, strict=True))


def _waits(outstanding: Outstanding) -> list[tuple[str, str]]:
    paused = [
        (pause.node_id, f"signal:{pause.signal}" if pause.signal else pause.kind)
        for pause in outstanding.pauses
        if pause.kind not in ALARMS
    ]
    return [*paused, *((dispatch.node_id, "call") for dispatch in outstanding.dispatches)][:SHOWN]
