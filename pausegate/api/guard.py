"""What all routes but health, discovery and webhooks do first: check the token, and bound the body."""

from codecs import BOM_UTF8
from collections.abc import Callable, Coroutine
from contextvars import ContextVar
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Request, Response
from fastapi.routing import APIRoute
from fastapi.security import HTTPBearer

from pausegate.directory.callers import Action, Caller
from pausegate.errors import (
    Unauthenticated,
    refusal_of,
)
from pausegate.interpreter import values
from pausegate.operations.people import identify
from pausegate.runs.context import Context
from pausegate.web.intake import bounded_body, check_address, count_request

# The path under which a team's app has mounted this one.
mounted_at: ContextVar[str] = ContextVar("mounted_at", default="")

_bearer = HTTPBearer(
    auto_error=False,
    description="From `pausegate token create` or `key create`, or from the identity provider.",
)


class _ReadRequest(Request):
    """A request whose body has been read as JSON, whatever its content type claimed."""

    def __init__(self, request: Request, body: bytes, allow_nul: bool) -> None:
        headers = [header for header in request.scope["headers"] if header[0] != b"content-type"]
        super().__init__({**request.scope, "headers": [*headers, (b"content-type", b"application/json")]})
        self._body = body.removeprefix(BOM_UTF8).strip()
        self._json = values.parse(self._body, allow_nul=allow_nul) if self._body else None


class GuardedRoute(APIRoute):
    has_json_body = True
    stores_its_body = True
    # A caller needs one of these to be heard at all. The services check the exact one.
    actions: tuple[Action, ...] = ()

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def guarded(request: Request) -> Response:
            mounted_at.set(request.scope.get("root_path", ""))
            caller = request.state.caller = await _identify(request)
            await count_request(request, caller.id)
            caller.require(*self.actions)
            try:
                check_address(request)
                read = (
                    _ReadRequest(request, await bounded_body(request), not self.stores_its_body)
                    if self.has_json_body
                    else request
                )
            except values.BadValueError as error:
                raise refusal_of("The request is not valid", error) from None
            return await handle(read)

        return guarded


class BareRoute(GuardedRoute):
    has_bare_failures = True


def guarded_router(
    prefix: str, tag: str, *actions: Action, route_class: type[GuardedRoute] = GuardedRoute
) -> APIRouter:
    narrowed = type(route_class.__name__, (route_class,), {"actions": actions})
    return APIRouter(prefix=prefix, tags=[tag], route_class=narrowed, dependencies=[Depends(_bearer)])


async def _identify(request: Request) -> Caller:
    if not (credentials := await _bearer(request)):
        raise Unauthenticated("Send a token as `Authorization: Bearer <token>`")
    return await identify(await _context(request), credentials.credentials)


async def _context(request: Request) -> Context:
    context: Context = request.app.state.context
    return context


async def _caller(request: Request) -> Caller:
    caller: Caller = request.state.caller
    return caller


Services = Annotated[Context, Depends(_context)]
Calling = Annotated[Caller, Depends(_caller)]
