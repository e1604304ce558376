"""Signing in, by the identity provider or by a link."""

import re
import secrets
from http import HTTPStatus
from urllib.parse import quote, unquote

from fastapi import Response
from fastapi.responses import RedirectResponse

from pausegate.console.pages import HEADERS, OpenRoute, Page, Visiting, derived, page_router
from pausegate.directory import sessions
from pausegate.directory.oidc import Attempt
from pausegate.errors import NotFound, Unauthenticated
from pausegate.operations.people import caller_for

router, signed_in = page_router(OpenRoute), page_router()

VISIT_SECONDS = 3600
_SPENT = "This link has been used, or is too old. Ask for a new one."


@router.get("/sign-in")
async def ask(page: Visiting, then: str = "/") -> Response:
    return page.keep(page.show("sign_in"), "then", quote(then[:2000], safe=""), VISIT_SECONDS)


@router.get("/sign-in/link/{secret}")
async def show_link(page: Visiting, secret: str) -> Response:
    """Opening it spends nothing, since mail scanners open links too."""
    async with page.context.database.read() as sql:
        if not (holder := await sessions.holder_of(sql, secret, is_link=True)):
            return page.show("sign_in", Unauthenticated(_SPENT))
    visit = page.cookie("visit") or secrets.token_urlsafe(32)
    return page.keep(
        page.show("sign_in", holder=holder, csrf=derived(visit, "csrf")), "visit", visit, VISIT_SECONDS
    )


@router.post("/sign-in/link/{secret}")
async def use_link(page: Visiting, secret: str) -> Response:
    await page.read_form(page.cookie("visit"))
    async with page.context.database.transaction() as sql:
        session = await sessions.use_link(sql, secret)
    return await _enter(page, session) if session else page.show("sign_in", Unauthenticated(_SPENT))


@router.get("/sign-in/provider")
async def go_to_provider(page: Visiting) -> Response:
    visit = secrets.token_urlsafe(32)
    url = await page.context.issuer.sign_in_url(_attempt(page, visit))
    return page.keep(RedirectResponse(url, HTTPStatus.SEE_OTHER, HEADERS), "visit", visit, VISIT_SECONDS)


@router.get("/sign-in/callback")
async def come_back(page: Visiting, code: str = "", state: str = "") -> Response:
    attempt = _attempt(page, visit := page.cookie("visit"))
    try:
        if not (visit and code and secrets.compare_digest(state.encode(), attempt.state.encode())):
            raise Unauthenticated(
                "The sign-in was not completed, or was begun in another browser. Try again."
            )
        caller = await caller_for(page.context, await page.context.issuer.redeem(attempt, code))
    except Unauthenticated as refusal:
        return page.show("sign_in", refusal)
    async with page.context.database.transaction() as sql:
        session = await sessions.open_session(sql, caller.id)
    return await _enter(page, session)


@signed_in.post("/sign-out")
async def sign_out(page: Visiting) -> Response:
    await _close_session(page)
    return page.keep(page.go("sign-in"), "session", "", 0)


def _attempt(page: Page, visit: str) -> Attempt:
    settings = page.context.settings
    if not settings.oidc_client_id:
        raise NotFound("Single sign-on has not been set up")
    return Attempt(
        settings.oidc_client_id,
        settings.oidc_client_secret,
        settings.oidc_scopes,
        f"{settings.public_url}/sign-in/callback",
        *(derived(visit, purpose) for purpose in ("state", "nonce", "verifier")),
    )


async def _enter(page: Page, session: str) -> Response:
    await _close_session(page)
    then = unquote(page.cookie("then"))
    is_ours = re.fullmatch(r"/\w[\w/?=&%.+:-]*", then, re.ASCII)
    response = RedirectResponse(page.root + (then if is_ours else "/"), HTTPStatus.SEE_OTHER, HEADERS)
    for spent in ("visit", "then"):
        page.keep(response, spent, "", 0)
    return page.keep(response, "session", session, int(sessions.SESSION_LIFE.total_seconds()))


async def _close_session(page: Page) -> None:
    async with page.context.database.transaction() as sql:
        await sessions.close_session(sql, page.cookie("session"))
