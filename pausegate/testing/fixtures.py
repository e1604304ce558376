"""A pytest fixture for the real stack. Name this module in `pytest_plugins`."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import pytest

from pausegate.client import Client

START_SECONDS = 180


@dataclass(frozen=True)
class DevServer:
    url: str
    temporal: str
    tokens: dict[str, str]

    def client(self, user: str = "admin") -> Client:
        return Client(self.url, self.tokens[user])


@pytest.fixture(scope="session")
def start_pausegate(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Callable[..., DevServer]]:
    """Starts a `pausegate dev` with these options, such as `flows=`. It runs until the tests end."""

    def start(**options: str | Path) -> DevServer:
        folder = tmp_path_factory.mktemp("pausegate")
        options = {"data_dir": folder, "port": "0", **options}
        target, log = Path(options["data_dir"], "target.json"), folder / "dev.log"
        target.unlink(missing_ok=True)
        flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
        # A developer's own settings may name a real mail server or webhook.
        environment = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith("PAUSEGATE_") or name.startswith(("PAUSEGATE_SETUP", "PAUSEGATE_ALLOWED_"))
        }
        with log.open("wb") as output:
            process = subprocess.Popen(
                [sys.executable, "-m", "pausegate", "dev", *flags],
                stdout=output,
                stderr=output,
                env=environment,
            )
        cleanup.callback(process.wait)
        cleanup.callback(process.terminate)
        deadline = time.monotonic() + START_SECONDS
        while not target.exists():
            if process.poll() is not None or time.monotonic() > deadline:
                pytest.fail(f"pausegate dev did not start:\n{log.read_text()}")
            time.sleep(0.05)
        return DevServer(**json.loads(target.read_bytes()))

    with ExitStack() as cleanup:
        yield start
