import shutil
import socket
import subprocess
import sys
import time

import pytest

from pausegate.cli.temporal_binary import VERSION, EmbeddedTemporalError, temporal_binary

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux installs from conda-forge")

INSTALL = [
    sys.executable,
    "-c",
    "import asyncio; from pausegate.cli.temporal_binary import temporal_binary;"
    "print(asyncio.run(temporal_binary()))",
]


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    yield tmp_path / "pausegate"
    shutil.rmtree(tmp_path)  # pytest would keep the CLI's 600 MB for three runs.


@pytest.fixture
def offline(monkeypatch):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        for name in ("https_proxy", "HTTPS_PROXY"):
            monkeypatch.setenv(name, f"http://127.0.0.1:{deaf.getsockname()[1]}")
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        yield


def test_racing_installs_after_a_killed_one_share_a_working_cli(cache):
    with subprocess.Popen(INSTALL) as killed:
        while killed.poll() is None and not any(cache.glob("download/cache/**/bin/temporal")):
            time.sleep(0.01)
        killed.kill()
    binary = cache / f"temporal-{VERSION}"
    assert not binary.exists()

    racers = [subprocess.Popen(INSTALL, stdout=subprocess.PIPE, text=True) for _ in range(2)]

    assert [racer.communicate()[0].strip() for racer in racers] == [str(binary)] * 2
    assert "temporal version" in subprocess.check_output([binary, "--version"], text=True)
    assert not (cache / "download").exists()


async def test_a_failed_download_says_what_to_do_and_that_advice_works(cache, offline):
    binary = cache / f"temporal-{VERSION}"

    with pytest.raises(EmbeddedTemporalError, match="could not download the Temporal CLI") as failure:
        await temporal_binary()

    assert f"put a copy of the CLI at {binary}" in str(failure.value)
    binary.touch()
    assert await temporal_binary() == binary
