import json
import re
import signal
import stat
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx
import psutil
import pytest
from filelock import FileLock

from pausegate.cli.dev import _kept_secret
from tests.rig.api import Api, Run
from tests.rig.flows import flow, post, wait
from tests.rig.processes import (
    Process,
    clean_environment,
    eventually,
    pausegate_command,
    run_pausegate,
    start_all,
)
from tests.rig.stack import USERS


@pytest.fixture
def new_dev(tmp_path):
    directory = tmp_path / "people.json"
    directory.write_text(json.dumps({"users": USERS}))
    started = []

    def make(name, *options, **variables):
        target = tmp_path / name / "target.json"
        command = pausegate_command(
            "dev", "--data-dir", target.parent, "--port", 0, "--directory", directory, *options
        )
        # Settings meant for another installation must not reach the embedded one.
        environment = clean_environment(
            TEMPORAL_NAMESPACE="production", PAUSEGATE_ANSWER_SECONDS=60, **variables
        )

        def is_up():
            with suppress(FileNotFoundError):
                return dev.connect().is_up()

        dev = Process(command, tmp_path / f"{name}.log", is_up, env=environment)
        dev.target, dev.connect = (
            target,
            lambda: Api(*map(json.loads(target.read_text()).get, ["url", "tokens"])),
        )
        started.append(dev)
        return dev

    yield make
    for dev in started:
        dev.kill()


def test_dev_servers_run_side_by_side_and_carry_on_after_sigkill(new_dev, tmp_path, receiver):
    definition = flow(wait(), post("pay", receiver.url))
    (tmp_path / "flows").mkdir()
    (tmp_path / "flows" / "pay.json").write_text(json.dumps(definition))
    first, second = new_dev("first ünï #1", "--flows", tmp_path / "flows"), new_dev("second")
    start_all(first, second)
    before = json.loads(first.target.read_text())
    run = first.connect().start(definition["name"])
    assert second.connect().trigger(run.flow).status == 404
    assert set(before) == {"url", "temporal", "tokens"}
    assert stat.S_IMODE(first.target.stat().st_mode) == 0o600
    links = re.findall(
        r"  clerk +(http\S+)", eventually(lambda: "auditor  " in (log := first.log.read_text()) and log)
    )
    assert "Continue as Clerk" in httpx.get(links[0], trust_env=False).text
    family = [psutil.Process(first.pid), *psutil.Process(first.pid).children(recursive=True)]
    listening = [
        socket for process in family for socket in process.net_connections() if socket.status == "LISTEN"
    ]
    assert {socket.laddr.ip for socket in listening} == {"127.0.0.1"}

    first.kill()
    eventually(lambda: not any(process.is_running() and process.status() != "zombie" for process in family))
    first.start()

    assert json.loads(first.target.read_text())["tokens"] == before["tokens"]
    run = Run(first.connect(), run.flow, run.id)
    assert run.resume().status == 200
    assert (len(receiver.calls), run.read()["flowRevision"]) == (1, 1)

    taken = run_pausegate("dev", "--data-dir", first.target.parent, "--port", 0)
    assert (taken.returncode, "in use" in taken.stderr, first.target.exists()) == (1, True, True)
    assert (first.stop(signal.SIGINT), second.stop()) == (0, 0)
    assert "Traceback" not in first.log.read_text() + second.log.read_text()


def test_a_signal_ends_a_first_start_that_waits_for_its_download(new_dev, tmp_path):
    dev = new_dev("data", XDG_CACHE_HOME=tmp_path / "cache")
    with FileLock(tmp_path / "cache/pausegate/download.lock"):
        dev.launch()
        eventually((tmp_path / "data/public-key.pem").exists)
        time.sleep(0.5)

        assert dev.stop() == -signal.SIGTERM

    assert "Traceback" not in dev.log.read_text()


def test_starts_at_the_same_moment_agree_on_a_new_key(tmp_path):
    with ThreadPoolExecutor(4) as pool:
        for path in (tmp_path / f"key-{number}.json" for number in range(50)):
            assert set(pool.map(_kept_secret, [path] * 4)) == {json.loads(path.read_text())}


def test_dev_does_not_start_on_a_faulty_flow(tmp_path):
    (tmp_path / "bad.yaml").write_text("name: Bad Name\n")

    result = run_pausegate("dev", "--data-dir", tmp_path / "data", "--port", 0, "--flows", tmp_path)

    assert result.returncode == 1
    assert "bad.yaml:1: name:" in result.stderr
