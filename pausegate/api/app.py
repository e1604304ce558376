"""Builds the FastAPI application."""

from fastapi import FastAPI

from pausegate.api import (
    absences,
    approvals,
    authoring,
    data,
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
from pausegate.console import request_page
from pausegate.runs.context import Context


def create_app(context: Context) -> FastAPI:
    app = FastAPI(
        title="Pausegate",
        summary="Durable pauses and audited approvals for teams that run Temporal",
        version=discovery.VERSION,
        docs_url=None,
        redoc_url=None,
        separate_input_output_schemas=False,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.context = context
    add_error_handlers(app)
    # Flows come late, since their `/{name}` would take `/_runs` or `/actions` for a flow.
    for module in (
        discovery,
        authoring,
        hooks,
        runs,
        revisions,
        flows,
        approvals,
        verbs,
        absences,
        dispatching,
        events,
        evidence,
        operations,
        notifications,
        data,
        request_page,
    ):
        app.include_router(module.router)
    return app
