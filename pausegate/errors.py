"""Every refusal that a caller can meet. `reason` is stable; the message is for people."""

from collections.abc import Iterable
from typing import Any, ClassVar, Self

from pausegate.interpreter.faults import Fault
from pausegate.interpreter.values import BadValueError, TooDeepError

MAX_FAULTS_SHOWN = 500


class PausegateError(Exception):
    reason: ClassVar[str]

    def __init__(self, message: str, **details: Any) -> None:
        super().__init__(message)
        self.message = message
        self.details = {key: value for key, value in details.items() if value is not None}

    @classmethod
    def of(cls, subject: str, faults: Iterable[Fault]) -> Self:
        fields = [{"field": fault.field, "code": fault.code, "message": fault.message} for fault in faults]
        listed = "; ".join(f"{field['field']}: {field['message']}" for field in fields[:10])
        more = f"; and {len(fields) - 10} more" if len(fields) > 10 else ""
        return cls(f"{subject}: {listed}{more}", fields=fields[:MAX_FAULTS_SHOWN])


class Unauthenticated(PausegateError):
    reason = "UNAUTHENTICATED"


class InvalidSignature(PausegateError):
    reason = "INVALID_SIGNATURE"


class PermissionDenied(PausegateError):
    reason = "PERMISSION_DENIED"


class ValidationFailed(PausegateError):
    reason = "VALIDATION_FAILED"


class PayloadTooLarge(PausegateError):
    reason = "PAYLOAD_TOO_LARGE"


class LimitExceeded(PausegateError):
    reason = "LIMIT_EXCEEDED"


class InvalidScreenInput(PausegateError):
    reason = "INVALID_SCREEN_INPUT"


class InvalidSignal(PausegateError):
    reason = "INVALID_SIGNAL"


class NotFound(PausegateError):
    reason = "RESOURCE_NOT_FOUND"


class FlowNotFound(NotFound):
    reason = "FLOW_NOT_FOUND"


class RunNotFound(NotFound):
    reason = "RUN_NOT_FOUND"


class ObjectNotFound(NotFound):
    reason = "OBJECT_NOT_FOUND"


class RecordNotFound(NotFound):
    reason = "RECORD_NOT_FOUND"


class LivesElsewhere(PausegateError):
    reason = "LIVES_ELSEWHERE"


class FilterTooSlow(PausegateError):
    reason = "FILTER_TOO_SLOW"


class InvalidFilter(PausegateError):
    reason = "INVALID_FILTER"


class DuplicateRecord(PausegateError):
    reason = "DUPLICATE_RECORD"


class RecordLocked(PausegateError):
    reason = "RECORD_LOCKED"


class MethodNotAllowed(PausegateError):
    reason = "METHOD_NOT_ALLOWED"


class FlowDisabled(PausegateError):
    reason = "FLOW_DISABLED"


class FlowFailed(PausegateError):
    reason = "FLOW_FAILED"


class ResumeInProgress(PausegateError):
    reason = "RESUME_IN_PROGRESS"


class AmbiguousPause(PausegateError):
    reason = "AMBIGUOUS_PAUSE"


class AmbiguousRun(PausegateError):
    reason = "AMBIGUOUS_RUN"


class BusinessKeyInUse(PausegateError):
    reason = "BUSINESS_KEY_IN_USE"


class TooManySignals(PausegateError):
    reason = "TOO_MANY_SIGNALS"


class IdempotencyKeyReused(PausegateError):
    reason = "IDEMPOTENCY_KEY_REUSED"


class RequestNotFound(PausegateError):
    reason = "REQUEST_NOT_FOUND"


class VoteForbidden(PausegateError):
    reason = "FORBIDDEN"


class DutiesConflict(VoteForbidden):
    reason = "SEGREGATION_OF_DUTIES"


class PayloadChanged(PausegateError):
    reason = "PAYLOAD_CHANGED"


class Throttled(PausegateError):
    reason = "THROTTLED"


class TooManyRequests(PausegateError):
    reason = "TOO_MANY_REQUESTS"


class NoSigningKey(PausegateError):
    reason = "NO_SIGNING_KEY"


class NoEncryptionKey(PausegateError):
    reason = "NO_ENCRYPTION_KEY"


class InvalidState(PausegateError):
    reason = "INVALID_STATE"


class ResumeTargetLost(PausegateError):
    reason = "RESUME_TARGET_LOST"


class ResumeFailed(PausegateError):
    reason = "RESUME_FAILED"


class StoreUnavailable(PausegateError):
    reason = "STORE_UNAVAILABLE"


class SourceUnavailable(StoreUnavailable):
    reason = "SOURCE_UNAVAILABLE"


class IssuerUnavailable(StoreUnavailable):
    reason = "ISSUER_UNAVAILABLE"


class InternalError(PausegateError):
    reason = "INTERNAL_ERROR"


class SetupError(PausegateError):
    """A process cannot start as it is configured."""

    reason = "SETUP_ERROR"


def refusal_of(subject: str, error: BadValueError) -> PausegateError:
    kind = LimitExceeded if isinstance(error, TooDeepError) else ValidationFailed
    return kind.of(subject, [Fault(error.path, error.problem)])
