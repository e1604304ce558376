from collections.abc import Iterator, Sequence
from typing import Literal

from pausegate.interpreter.faults import Fault
from pausegate.interpreter.graph import Edge
from pausegate.interpreter.nodes.calls import Call, HttpConfig


class Http(Call):
    """Calls a URL. A write carries a key that every attempt shares."""

    type: Literal["http"]
    config: HttpConfig

    @property
    def call(self) -> HttpConfig:
        return self.config

    def faults(self, edges: Sequence[Edge]) -> Iterator[Fault]:
        return (fault.below("config") for fault in self.config.faults())
