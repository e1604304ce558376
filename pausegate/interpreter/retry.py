"""How often, and after how long, a flow or a `try_catch` tries again."""

from datetime import timedelta
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from pausegate.interpreter.faults import Fault
from pausegate.interpreter.fields import Milliseconds, Number
from pausegate.interpreter.schema import Strict, reject


class RetryPolicy(Strict):
    max_retries: Annotated[int, Field(ge=0, le=10)] = 0
    backoff_ms: Milliseconds = 1000
    backoff_multiplier: Annotated[Number, Field(ge=1, le=100)] = 1
    max_retry_delay_ms: Milliseconds | None = None
    jitter: bool = False

    older_spellings = {"retryDelayMs": "backoffMs"}
    advice = {"retries": "write 'maxRetries'", "maxAttempts": "write 'maxRetries', the further attempts"}

    def delay(self, retry: int, chance: float) -> timedelta:
        """`retry` counts from 1. With jitter, `chance` (0 to 1) picks between half and all of the delay."""
        longest = max(30_000, self.backoff_ms) if self.max_retry_delay_ms is None else self.max_retry_delay_ms
        delay = min(self.backoff_ms * float(self.backoff_multiplier) ** (retry - 1), longest)
        return timedelta(milliseconds=delay * ((1 + chance) / 2 if self.jitter else 1))


class ErrorHandling(RetryPolicy):
    strategy: Literal["fail", "retry"] = "fail"

    @model_validator(mode="after")
    def _retries_match_strategy(self) -> Self:
        if self.strategy == "retry" and not self.max_retries:
            reject([Fault(("maxRetries",), "the strategy 'retry' needs 1 to 10")])
        if self.strategy == "fail" and self.max_retries:
            reject([Fault(("strategy",), "must be 'retry' for maxRetries to count")])
        return self
