"""`&&`, `||` and the macros: the parts of CEL that decide what else gets evaluated."""

from collections.abc import Iterable, Iterator

from pausegate.interpreter.expressions.cel.frame import Frame, Program
from pausegate.interpreter.expressions.cel.kinds import BuiltList, Value, kind
from pausegate.interpreter.expressions.cel.operators import truth
from pausegate.interpreter.expressions.errors import ExpressionError, LimitError

_FAILURE_STEPS = 10


def decide(frame: Frame, tests: Iterable[Program], decisive: bool, operation: str) -> bool:
    """One test that gives `decisive` settles the answer, even if an earlier one failed."""
    failure = None
    for test in tests:
        try:
            if truth(test(frame), operation) is decisive:
                return decisive
        except LimitError:
            raise
        except ExpressionError as error:
            frame.budget.spend(_FAILURE_STEPS)
            failure = failure or error
    if failure:
        raise failure
    return not decisive


class Loop:
    """Binds a macro's variable to each item in turn. A map gives its keys, in sorted order."""

    def __init__(self, collection: Program, slot: int, steps_per_item: int) -> None:
        self._collection = collection
        self._slot = slot
        self._steps_per_item = steps_per_item

    def all(self, test: Program, frame: Frame) -> bool:
        return decide(frame, (test for _ in self._items(frame)), False, "all()")

    def exists(self, test: Program, frame: Frame) -> bool:
        return decide(frame, (test for _ in self._items(frame)), True, "exists()")

    def exists_one(self, test: Program, frame: Frame) -> bool:
        return sum(truth(test(frame), "exists_one()") for _ in self._items(frame)) == 1

    def collect(self, test: Program | None, transform: Program, frame: Frame) -> BuiltList:
        return BuiltList(
            transform(frame) for _ in self._items(frame) if test is None or truth(test(frame), "a filter")
        )

    def _items(self, frame: Frame) -> Iterator[Value]:
        items = self._collection(frame)
        if isinstance(items, dict):
            frame.budget.spend(len(items))
            items = sorted(items, key=lambda key: (type(key) is str, key))
        elif not isinstance(items, list):
            raise ExpressionError(f"only a list or a map has items to go through, not {kind(items)}")
        for item in items:
            frame.budget.spend(self._steps_per_item)
            frame.items[self._slot] = item
            yield item
