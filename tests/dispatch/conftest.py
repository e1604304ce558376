import secrets
from contextlib import ExitStack, closing

import pytest

from tests.rig.bank import Bank


@pytest.fixture
def new_bank():
    with ExitStack() as cleanup:
        yield lambda **habits: cleanup.enter_context(closing(Bank(**habits)))


@pytest.fixture
def connect(api):
    """Saves a connection, and returns its name."""

    def save(url, name=None, **definition):
        name = name or f"bank_{secrets.token_hex(4)}"
        return api.call("admin", "PUT", f"/connections/{name}", {"baseUrl": url, **definition}).data["name"]

    return save
