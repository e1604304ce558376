"""Limits on one evaluation. Work is counted, not timed, so a replay fails exactly where the run did."""

from pausegate.interpreter.expressions.errors import LimitError
from pausegate.interpreter.values import MAX_DEPTH

MAX_SOURCE_LENGTH = 10_000
MAX_NESTING = 32
MAX_STEPS = 1_000_000
MAX_TEXT_LENGTH = 4_000_000
MAX_RESULT_BYTES = 32_000_000

# What the machine copies or scans in about the time that one operator takes.
CHARACTERS_PER_STEP = 32
ITEMS_PER_STEP = 8
# Charged even when the parsed form is cached, since a replay may find the cache empty.
STEPS_PER_SOURCE_CHARACTER = 8


class Budget:
    """What one call has used so far, over all the expressions in it."""

    __slots__ = ("result_bytes", "steps")

    def __init__(self) -> None:
        self.steps = 0
        self.result_bytes = 0

    def spend(self, steps: int) -> None:
        self.steps += steps
        if self.steps > MAX_STEPS:
            raise LimitError(f"the work takes more than {MAX_STEPS:,} steps")

    def read_text(self, length: int) -> None:
        self.spend(length // CHARACTERS_PER_STEP)

    def write_text(self, length: int) -> None:
        check_text_length(length)
        self.read_text(length)

    def add_to_result(self, size: int, depth: int) -> None:
        self.result_bytes += size
        if self.result_bytes > MAX_RESULT_BYTES:
            raise LimitError(f"the result is larger than {MAX_RESULT_BYTES:,} bytes")
        check_depth(depth)


def check_text_length(length: int) -> None:
    if length > MAX_TEXT_LENGTH:
        raise LimitError(f"the text is longer than {MAX_TEXT_LENGTH:,} characters")


def check_depth(depth: int) -> None:
    if depth > MAX_DEPTH:
        raise LimitError(f"the value is nested more than {MAX_DEPTH} levels deep")


def check_source_length(source: str) -> None:
    if len(source) > MAX_SOURCE_LENGTH:
        raise LimitError(f"an expression may have at most {MAX_SOURCE_LENGTH:,} characters")
