"""The system's Chromium, signed in to a stack's console."""

import shutil
from contextlib import contextmanager
from datetime import timedelta

from playwright.sync_api import sync_playwright

from pausegate.directory.sessions import create_link, link_to

PHONE, DESK = {"width": 375, "height": 740}, {"width": 1280, "height": 860}


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        yield browser
        browser.close()


def link_for(stack, user):
    return link_to(stack.api.url, stack.administer(create_link, user, timedelta(minutes=5)))


def new_page(browser, stack, user=None, **options):
    """`page.troubles` collects script errors, policy breaches, dialogs and foreign requests."""
    usual = {
        "base_url": stack.api.url + "/",
        "viewport": DESK,
        "locale": "en-GB",
        "timezone_id": "Europe/Berlin",
    }
    page = browser.new_context(**usual | options).new_page()
    page.set_default_timeout(20_000)
    page.troubles = []
    page.on("pageerror", lambda error: page.troubles.append(str(error)))
    page.on("dialog", lambda dialog: (page.troubles.append(dialog.message), dialog.dismiss()))
    page.on(
        "console", lambda line: "Content Security Policy" in line.text and page.troubles.append(line.text)
    )
    page.on(
        "request",
        lambda request: request.url.startswith("http://127.0.0.1:") or page.troubles.append(request.url),
    )
    if user:
        page.goto(link_for(stack, user))
        page.get_by_role("button", name="Continue as").click()
        page.wait_for_url(stack.api.url + "/")
    return page
