"""A typed client for the HTTP API. See docs/clients.md."""

from pausegate.client.calling import AsyncClient, Client
from pausegate.client.models import (
    Action,
    Attention,
    Concern,
    Dispatch,
    Page,
    Repair,
    Reply,
    Request,
    Result,
    Run,
    Waiting,
)

__all__ = [
    "Action",
    "AsyncClient",
    "Attention",
    "Client",
    "Concern",
    "Dispatch",
    "Page",
    "Repair",
    "Reply",
    "Request",
    "Result",
    "Run",
    "Waiting",
]
