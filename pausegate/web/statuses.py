"""One class, one status and one wire code. Routes and pages only raise."""

from http import HTTPStatus

from pausegate import errors
from pausegate.errors import PausegateError

# Without a code of its own here, an error's code is its reason.
WIRE: dict[type[PausegateError], tuple[HTTPStatus, str | None]] = {
    errors.ValidationFailed: (HTTPStatus.BAD_REQUEST, None),
    errors.InvalidScreenInput: (HTTPStatus.BAD_REQUEST, "VALIDATION_ERROR"),
    errors.InvalidSignal: (HTTPStatus.BAD_REQUEST, "VALIDATION_ERROR"),
    errors.FlowFailed: (HTTPStatus.BAD_REQUEST, None),
    errors.Unauthenticated: (HTTPStatus.UNAUTHORIZED, None),
    errors.InvalidSignature: (HTTPStatus.UNAUTHORIZED, None),
    errors.PermissionDenied: (HTTPStatus.FORBIDDEN, None),
    errors.VoteForbidden: (HTTPStatus.FORBIDDEN, None),
    errors.NotFound: (HTTPStatus.NOT_FOUND, None),
    errors.FlowNotFound: (HTTPStatus.NOT_FOUND, "RESOURCE_NOT_FOUND"),
    errors.RunNotFound: (HTTPStatus.NOT_FOUND, "RESOURCE_NOT_FOUND"),
    errors.RequestNotFound: (HTTPStatus.NOT_FOUND, None),
    errors.ObjectNotFound: (HTTPStatus.NOT_FOUND, None),
    errors.RecordNotFound: (HTTPStatus.NOT_FOUND, None),
    errors.LivesElsewhere: (HTTPStatus.BAD_REQUEST, None),
    errors.InvalidFilter: (HTTPStatus.BAD_REQUEST, None),
    errors.DuplicateRecord: (HTTPStatus.CONFLICT, None),
    errors.RecordLocked: (HTTPStatus.CONFLICT, None),
    errors.MethodNotAllowed: (HTTPStatus.METHOD_NOT_ALLOWED, None),
    errors.FlowDisabled: (HTTPStatus.CONFLICT, None),
    errors.ResumeInProgress: (HTTPStatus.CONFLICT, None),
    errors.AmbiguousPause: (HTTPStatus.CONFLICT, None),
    errors.AmbiguousRun: (HTTPStatus.CONFLICT, None),
    errors.BusinessKeyInUse: (HTTPStatus.CONFLICT, None),
    errors.TooManySignals: (HTTPStatus.TOO_MANY_REQUESTS, None),
    errors.DutiesConflict: (HTTPStatus.FORBIDDEN, "FORBIDDEN"),
    errors.PayloadChanged: (HTTPStatus.CONFLICT, None),
    errors.Throttled: (HTTPStatus.TOO_MANY_REQUESTS, None),
    errors.TooManyRequests: (HTTPStatus.TOO_MANY_REQUESTS, None),
    errors.LimitExceeded: (HTTPStatus.UNPROCESSABLE_ENTITY, None),
    errors.FilterTooSlow: (HTTPStatus.UNPROCESSABLE_ENTITY, None),
    errors.NoSigningKey: (HTTPStatus.CONFLICT, None),
    errors.NoEncryptionKey: (HTTPStatus.CONFLICT, None),
    errors.InvalidState: (HTTPStatus.CONFLICT, None),
    errors.ResumeTargetLost: (HTTPStatus.CONFLICT, None),
    errors.PayloadTooLarge: (HTTPStatus.REQUEST_ENTITY_TOO_LARGE, None),
    errors.IdempotencyKeyReused: (HTTPStatus.UNPROCESSABLE_ENTITY, None),
    errors.ResumeFailed: (HTTPStatus.INTERNAL_SERVER_ERROR, None),
    errors.InternalError: (HTTPStatus.INTERNAL_SERVER_ERROR, None),
    # An outage must not look like a missing run.
    errors.IssuerUnavailable: (HTTPStatus.SERVICE_UNAVAILABLE, None),
    errors.SourceUnavailable: (HTTPStatus.SERVICE_UNAVAILABLE, None),
    errors.StoreUnavailable: (HTTPStatus.SERVICE_UNAVAILABLE, None),
}
