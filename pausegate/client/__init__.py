"""A typed client for the HTTP API. See docs/clients.md."""

from pausegate.client.calling import AsyncClient, Client
from pausegate.client.models import (
    Action,
    Applied,
    Attention,
    Concern,
    Dispatch,
    Page,
    Repair,
    Reply,
    Request,
    Result,
    Revision,
    Run,
    Waiting,
)

__all__ = [
    "Action",
    "Applied",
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
    "Revision",
    "Run",
    "Waiting",
]
