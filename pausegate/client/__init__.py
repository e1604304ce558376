"""A typed client for the HTTP API. See docs/clients.md."""

from pausegate.client.calling import AsyncClient, Client
from pausegate.client.models import Action, Dispatch, Page, Reply, Request, Result, Run, Waiting

__all__ = [
    "Action",
    "AsyncClient",
    "Client",
    "Dispatch",
    "Page",
    "Reply",
    "Request",
    "Result",
    "Run",
    "Waiting",
]
