import shutil

import pytest
from playwright.sync_api import expect

from tests.rig.browser import chromium, new_page

expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def browser():
    if not shutil.which("chromium"):
        pytest.skip("needs Chromium on PATH")
    with chromium() as running:
        yield running


@pytest.fixture
def visit(browser, stack):
    """Signs a user in, in a browser of their own, and opens a path."""
    pages = []

    def open_as(user, path="/", on=stack, **options):
        pages.append(page := new_page(browser, on, user, **options))
        page.goto(path.replace("/approvals/requests/", "/approvals/").removeprefix("/"))
        return page

    yield open_as
    for page in pages:
        page.context.close()
    assert [trouble for page in pages for trouble in page.troubles] == []
