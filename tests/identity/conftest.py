from contextlib import closing

import pytest

from tests.rig.issuer import Issuer
from tests.rig.stack import Stack


@pytest.fixture(scope="package")
def issuer():
    with closing(Issuer()) as listening:
        yield listening


@pytest.fixture(scope="module")
def stack(tmp_path_factory, new_database, temporal, issuer):
    """Its directory changes, so it is not the one that other tests share."""
    with closing(
        Stack(tmp_path_factory.mktemp("identity"), new_database(), temporal, **issuer.settings)
    ) as own:
        yield own.start()
