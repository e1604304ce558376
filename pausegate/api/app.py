"""Builds the FastAPI application."""

from fastapi import FastAPI
from limits.aio.storage import MemoryStorage
from limits.aio.strategies import FixedWindowRateLimiter

from pausegate.api import (
    absences,
    approvals,
    authoring,
    data,
    directory,
    discovery,
    dispatching,
    events,
    evidence,
    flows,
    hooks,
    notifications,
    operations,
    revisions,
    runs,
    verbs,
)
from pausegate.api.errors import add_error_handlers
from pausegate.console.site import add_console
from pausegate.runs.context import Context


def create_app(context: Context) -> FastAPI:
    app = FastAPI(
        title="Pausegate",
        summary="Durable pauses and audited approvals for teams that run Temporal",
        version=discovery.VERSION,
        docs_url=None,
        redoc_url=None,
        separate_input_output_schemas=False,
        # Its logs would hold the values that fail validation, and a sign-in URL is a secret.
        telemetry={
            "logs": False,
            "operation_spans": False,
            "exclude": lambda scope: "/sign-in/" in scope["path"],
        },
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.context, app.state.limiter = context, FixedWindowRateLimiter(MemoryStorage())
    add_error_handlers(app)
    # Flows come late, since their `/{name}` would take `/_runs` or `/actions` for a flow.
    for router in (
        *(
            discovery.router,
            authoring.router,
            hooks.router,
            runs.signals,
            runs.router,
            revisions.router,
            flows.router,
        ),
        *(approvals.router, approvals.uploads, verbs.router, absences.router),
        *(dispatching.router, dispatching.connections, events.router, evidence.router),
        *(operations.router, operations.monitoring, directory.router, directory.scim),
        *(notifications.router, data.router),
    ):
        app.include_router(router)
    add_console(app)
    return app
