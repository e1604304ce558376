"""For testing your own flows. See docs/testing.md."""

from pausegate.testing.memory import FlowRun, Stubs, load_flow_file

__all__ = ["FlowRun", "Stubs", "load_flow_file"]
