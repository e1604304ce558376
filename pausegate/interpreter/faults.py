"""What is wrong with something that was written, and where. Clients import it, so it stays light."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from pausegate.interpreter.values import Json, Path, dotted


@dataclass(frozen=True)
class Fault:
    path: Path
    message: str
    code: str = "invalid_value"

    @property
    def field(self) -> str:
        return dotted(self.path) or "(body)"

    def below(self, *prefix: str | int) -> "Fault":
        return Fault((*prefix, *self.path), self.message, self.code)


def repeats(values: Iterable[tuple[Path, Json]]) -> Iterator[Fault]:
    """Each name, at its path, that has come before."""
    seen = set()
    for path, value in values:
        if isinstance(value, str):
            if value in seen:
                yield Fault(path, f"'{value}' is used more than once")
            seen.add(value)
