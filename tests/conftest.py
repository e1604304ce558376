import gc
import shutil
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

from tests.rig.receiver import Receiver
from tests.rig.servers import Postgres, Temporal
from tests.rig.stack import Stack

KIT = Path(__file__).resolve().parents[2] / "shared" / "conformance"


def pytest_configure():
    # At Python's default, the collector keeps walking through all that the tests have imported.
    gc.set_threshold(50_000)


def pytest_addoption(parser):
    parser.addoption("--database", choices=["sqlite", "postgres"], default="sqlite")
    parser.addoption("--only-stored", action="store_true", help="only the tests that use the database")


def pytest_collection_modifyitems(config, items):
    if config.getoption("--only-stored"):
        items[:] = [item for item in items if "new_database" in item.fixturenames]


@pytest.fixture(scope="session")
def kit():
    if not KIT.is_dir():
        pytest.skip("ObjectStack's conformance kit is not beside the checkout, in ../shared/conformance")
    return KIT


@pytest.fixture(scope="session")
def postgres(pytestconfig):
    """The server, or None when the suite runs on SQLite."""
    if pytestconfig.getoption("--database") != "postgres":
        yield None
        return
    server = Postgres().start()
    yield server
    server.remove()


@pytest.fixture(scope="session")
def new_database(postgres, tmp_path_factory):
    return (
        postgres.new_database
        if postgres
        else lambda: f"sqlite:///{tmp_path_factory.mktemp('db')}/pausegate.db"
    )


@pytest.fixture(scope="session")
def temporal(tmp_path_factory):
    server = Temporal(tmp_path_factory.mktemp("temporal")).start()
    yield server
    server.kill()


@pytest.fixture(scope="session")
def stack(tmp_path_factory, new_database, temporal):
    """Shared by the tests that leave its processes alone."""
    with closing(Stack(tmp_path_factory.mktemp("stack"), new_database(), temporal)) as shared:
        yield shared.start()


@pytest.fixture
def api(stack):
    return stack.api


@pytest.fixture
def new_stack(tmp_path, new_database, temporal):
    """Makes a stack of the test's own, with no process started yet."""
    with ExitStack() as cleanup:
        yield lambda server=temporal, database_url=None, **settings: cleanup.enter_context(
            closing(Stack(tmp_path, database_url or new_database(), server, **settings))
        )


@pytest.fixture
def own_temporal(tmp_path):
    server = Temporal(tmp_path / "temporal").start()
    yield server
    server.kill()


@pytest.fixture
def receiver():
    with closing(Receiver()) as listening:
        yield listening


@pytest.fixture
def node():
    """Gives the command that runs a script of tests/node."""
    folder = Path(__file__).parent / "node"
    if not (shutil.which("node") and (folder / "node_modules").is_dir()):
        pytest.skip("needs Node, and `npm ci --prefix tests/node`")
    return lambda script: ["node", folder / script]
