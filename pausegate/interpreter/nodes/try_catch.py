from collections.abc import Iterator
from typing import Literal

from pydantic import Field

from pausegate.interpreter.failures import Failure
from pausegate.interpreter.fields import VariableName
from pausegate.interpreter.graph import Block, Done, Node
from pausegate.interpreter.messages import Ask, Event
from pausegate.interpreter.nodes.loop import current_iteration
from pausegate.interpreter.retry import RetryPolicy
from pausegate.interpreter.schema import Strict
from pausegate.interpreter.values import JsonObject, Path
from pausegate.interpreter.visit import Visit


class TryCatchConfig(Strict):
    attempt: Block = Field(alias="try")
    catch: Block | None = None
    error_variable: Literal["$error"] | VariableName = "$error"
    retry: RetryPolicy = Field(default_factory=RetryPolicy)

    advice = {"finally": "put those nodes after this one"}


class TryCatch(Node):
    """Runs `try`, again after a failure while retries last, and then `catch`.

    Every attempt has the same visits, so writes, answers and decisions that succeeded are not repeated.
    """

    type: Literal["try_catch"]
    config: TryCatchConfig

    @classmethod
    def region_paths(cls, config: JsonObject) -> Iterator[Path]:
        yield from ((key,) for key in ("try", "catch") if key in config)

    def regions(self) -> list[Block]:
        return list(filter(None, [self.config.attempt, self.config.catch]))

    def enter(self, visit: Visit) -> None:
        visit.memory["attempts"] = visit.memory.get("attempts", 0) + 1
        visit.open_region(self.config.attempt, "try")

    def wake(self, visit: Visit, asked: Ask, event: Event) -> None:
        self.enter(visit)

    def catches(self, visit: Visit) -> bool:
        return "error" not in visit.memory and (self._may_retry(visit) or self.config.catch is not None)

    def regions_failed(self, visit: Visit, failure: Failure) -> Done | None:
        config = self.config
        if not self.catches(visit):
            return super().regions_failed(visit, failure)
        if self._may_retry(visit):
            visit.back_off(config.retry, visit.memory["attempts"])
        elif config.catch is not None:
            error = {"nodeId": self.id, "message": failure.message, **current_iteration(visit)}
            visit.memory["error"] = failure.message
            visit.assign(config.error_variable, error)
            visit.open_region(config.catch, "catch")
        return None

    def regions_ended(self, visit: Visit) -> Done:
        error = visit.memory.get("error")
        return Done({"attempts": visit.memory["attempts"], "caught": error is not None, "error": error})

    def _may_retry(self, visit: Visit) -> bool:
        return bool(visit.memory["attempts"] <= self.config.retry.max_retries)
