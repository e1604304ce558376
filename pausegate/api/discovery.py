"""The routes that need no token."""

from http import HTTPStatus
from importlib.metadata import version
from typing import Any, Literal

from fastapi import APIRouter, Response
from pydantic import Field

from pausegate.api.guard import Services
from pausegate.api.wire import PREFIX, ExactJson, Success, success
from pausegate.operations.readiness import missing_parts
from pausegate.views import View

router = APIRouter(prefix=PREFIX, tags=["discovery"])

VERSION = version("pausegate")
SERVICES = ("automation", "approvals", "notifications", "data")


class Health(View):
    status: Literal["ok"]


class Readiness(View):
    missing: list[str] = Field(description="Any of `database`, `temporal` and `worker`.")


class Unready(View):
    success: Literal[False]
    data: Readiness


class Discovery(View):
    version: str
    name: str
    api_name: str
    routes: dict[str, str]
    services: dict[str, dict[str, Any]]
    capabilities: dict[str, dict[str, Any]]


@router.get("/health", response_model=Success[Health])
async def health() -> Response:
    """Whether this process answers. It asks neither the store nor Temporal."""
    return success(Health(status="ok"))


@router.get("/health/ready", response_model=Success[Readiness], responses={503: {"model": Unready}})
async def ready(context: Services) -> Response:
    """Whether a run could go on now."""
    if missing := await missing_parts(context):
        return ExactJson(
            Unready(success=False, data=Readiness(missing=missing)), HTTPStatus.SERVICE_UNAVAILABLE
        )
    return success(Readiness(missing=[]))


@router.get("/discovery", response_model=Discovery)
async def discovery() -> Response:
    return ExactJson(
        Discovery(
            version=VERSION,
            name="Pausegate",
            api_name="Pausegate API",
            routes={name: f"{PREFIX}/{name}" for name in SERVICES},
            services={name: {"enabled": True, "status": "available"} for name in SERVICES},
            capabilities={name: {"enabled": True} for name in SERVICES},
        )
    )
