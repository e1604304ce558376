import secrets

import pytest

from tests.rig.team import working_team


@pytest.fixture(scope="session")
def team(stack):
    with working_team(stack) as working:
        yield working


@pytest.fixture
def ref():
    return secrets.token_hex(4)
