"""Adds the console to the API's app."""

from fastapi import FastAPI
from fastapi.staticfiles import StaticFiles

from pausegate.console import flows, requests, runs, screens, signing_in
from pausegate.console.pages import STATIC

ROUTERS = (
    signing_in.router,
    signing_in.signed_in,
    requests.router,
    screens.router,
    runs.router,
    flows.router,
)


def add_console(app: FastAPI) -> None:
    for router in ROUTERS:
        app.include_router(router)
    app.mount("/static", StaticFiles(directory=STATIC))
