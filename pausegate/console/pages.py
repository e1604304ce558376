"""What every page does: know who is signed in, check a form's token, and answer under a strict policy."""

import hashlib
import hmac
from collections.abc import Callable, Coroutine
from dataclasses import dataclass, field
from http import HTTPStatus
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import quote, urlencode

from fastapi import APIRouter, Depends, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from fastapi.routing import APIRoute
from jinja2 import Environment, PackageLoader
from starlette.datastructures import UploadFile

from pausegate.approvals.attachments import MAX_BYTES
from pausegate.console import presenting
from pausegate.console.inputs import Form
from pausegate.directory.callers import Action, Caller
from pausegate.directory.sessions import holder_of
from pausegate.errors import PausegateError, PermissionDenied, ValidationFailed, refusal_of
from pausegate.interpreter import values
from pausegate.runs.context import Context
from pausegate.views import MAX_REASON_LENGTH
from pausegate.web.intake import MAX_BODY_BYTES, bounded_body, check_address, count_request
from pausegate.web.statuses import WIRE

STATIC = Path(__file__).with_name("static")
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self';"
        " form-action 'self'; frame-ancestors 'none'; base-uri 'none'"
    ),
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}
NOBODY = Caller("", "", actions=frozenset())

_templates = Environment(
    loader=PackageLoader("pausegate.console"),
    autoescape=True,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.filters |= {each.__name__: each for each in presenting.FILTERS}
_templates.filters["segment"] = lambda text: quote(text, safe="")
_templates.globals |= {
    "Action": Action,
    "assets": hashlib.sha256(b"".join(map(Path.read_bytes, sorted(STATIC.iterdir())))).hexdigest()[:12],
}


@dataclass
class Page:
    request: Request
    caller: Caller = NOBODY
    form: Form = field(default_factory=Form)
    file: UploadFile | None = None

    @property
    def context(self) -> Context:
        context: Context = self.request.app.state.context
        return context

    @property
    def root(self) -> str:
        """The path under which a team's app has mounted this one."""
        return str(self.request.scope.get("root_path", ""))

    def cookie(self, name: str) -> str:
        return self.request.cookies.get(self._cookie_name(name), "")

    def keep(self, response: Response, name: str, value: str, seconds: int) -> Response:
        is_secure = (self.context.settings.public_url or str(self.request.url)).startswith("https:")
        response.set_cookie(
            self._cookie_name(name),
            value,
            seconds,
            path=self.root or "/",
            secure=is_secure,
            httponly=True,
            samesite="lax",
        )
        return response

    def _cookie_name(self, name: str) -> str:
        # Browsers share cookies between the ports of a host.
        return f"pausegate_{name}_{derived(self.context.settings.public_url, 'cookie')[:8]}"

    @property
    def csrf(self) -> str:
        return derived(self.cookie("session"), "csrf")

    def text(self, name: str) -> str | None:
        return self.form.get(name, "").strip() or None

    def reason(self) -> str:
        if not (reason := self.text("reason")) or len(reason) > MAX_REASON_LENGTH:
            raise ValidationFailed(f"Give a reason, of at most {MAX_REASON_LENGTH:,} characters")
        return reason

    def link(self, **changed: object) -> str:
        """This page, with some of its query changed."""
        query = {**self.request.query_params, **changed}
        return "?" + urlencode({key: value for key, value in query.items() if value})

    def show(self, template: str, refusal: PausegateError | None = None, /, **shown: Any) -> Response:
        status = WIRE[type(refusal)][0] if refusal else HTTPStatus.OK
        known = {
            "page": self,
            "root": self.root,
            "caller": self.caller,
            "status": status,
            "problem": refusal and refusal.message,
        }
        response = HTMLResponse(
            _templates.get_template(f"{template}.html").render(known | shown), status, HEADERS
        )
        return self.keep(response, "done", "", 0) if self.cookie("done") else response

    def go(self, *path: str, done: str = "", **query: str | None) -> Response:
        given = urlencode({key: value for key, value in query.items() if value})
        place = "/".join(quote(part, safe="") for part in path)
        response = RedirectResponse(
            f"{self.root}/{place}" + (f"?{given}" if given else ""), HTTPStatus.SEE_OTHER, HEADERS
        )
        # Not in the URL, where anyone could send it along.
        return self.keep(response, "done", done, 30) if done else response

    async def read_form(self, secret: str) -> None:
        """`secret` is a cookie's, from which the form's token was derived."""
        request = self.request
        request._body = await bounded_body(
            request, MAX_BODY_BYTES + MAX_BYTES * request.url.path.endswith("/attach")
        )
        parts = (await request.form(max_files=1, max_fields=5000)).multi_items()
        self.form = Form(
            [(name, value.replace("\r\n", "\n")) for name, value in parts if isinstance(value, str)]
        )
        self.file = next(
            (value for _, value in parts if isinstance(value, UploadFile) and value.filename), None
        )
        if not (
            secret
            and hmac.compare_digest(self.form.get("csrf", "").encode(), derived(secret, "csrf").encode())
        ):
            raise PermissionDenied("This form is from another sign-in, or another site. Load the page again.")
        values.check([list(pair) for pair in self.form.multi_items()] + [self.file and self.file.filename])


def derived(secret: str, purpose: str) -> str:
    return hmac.new(secret.encode(), purpose.encode(), "sha256").hexdigest()


class OpenRoute(APIRoute):
    async def admit(self, page: Page) -> Response | None:
        return None

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def as_page(request: Request) -> Response:
            page = request.state.page = Page(request)
            try:
                check_address(request)
                return await self.admit(page) or await handle(request)
            except values.BadValueError as error:
                raise refusal_of("That cannot be used", error) from None

        return as_page


class _SignedInRoute(OpenRoute):
    async def admit(self, page: Page) -> Response | None:
        request, session = page.request, page.cookie("session")
        async with page.context.database.read() as sql:
            caller = await holder_of(sql, session)
        if caller is None:
            here = quote(request.url.path.removeprefix(page.root)) + (
                f"?{request.url.query}" if request.url.query else ""
            )
            return page.go("sign-in", then=here if request.method == "GET" and here != "/" else None)
        page.caller = caller
        await count_request(request, caller.id)
        if request.method == "POST":
            await page.read_form(session)
        return None


def page_router(route_class: type[OpenRoute] = _SignedInRoute) -> APIRouter:
    return APIRouter(include_in_schema=False, route_class=route_class)


def error_page(request: Request, refusal: PausegateError) -> Response:
    return getattr(request.state, "page", Page(request)).show("error", refusal)


async def _page(request: Request) -> Page:
    page: Page = request.state.page
    return page


Visiting = Annotated[Page, Depends(_page)]
