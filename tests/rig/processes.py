import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.rig.forking import Forked

PATIENCE = 60


def eventually(probe, seconds=PATIENCE, longest_pause=0.25):
    """Repeat `probe` until it returns something true, and return that."""
    began = time.monotonic()
    while not (found := probe()):
        waited = time.monotonic() - began
        assert waited < seconds, f"still not so after {seconds} s"
        # Most probes are calls to the API, which take the cores from what they wait for.
        time.sleep(min(0.05 + waited / 5, longest_pause))
    return found


def clean_environment(**settings):
    kept = {
        name: value for name, value in os.environ.items() if not name.startswith(("PAUSEGATE_", "TEMPORAL_"))
    }
    return kept | {name: str(value) for name, value in settings.items()}


def python_module(*arguments):
    return [sys.executable, "-m", *map(str, arguments)]


def pausegate_command(*arguments):
    return python_module("pausegate", *arguments)


def run_pausegate(*arguments, cwd=None, **settings):
    command = pausegate_command(*arguments)
    with tempfile.TemporaryDirectory() as folder:
        out, err = Path(folder, "out"), Path(folder, "err")
        status = Forked(command, out, err, env=clean_environment(**settings), cwd=cwd).wait(180)
        return subprocess.CompletedProcess(command, status, out.read_text(), err.read_text())


class Process:
    """A child that can be killed and started again with the same command."""

    def __init__(self, command, log, is_ready, *, forked=False, **options):
        self._forked = forked
        self.command, self.log, self._is_ready, self._options = command, log, is_ready, options
        self._child = None

    def launch(self):
        if self._forked:
            self._child = Forked(self.command, self.log, self.log, **self._options)
            return self
        with self.log.open("ab") as log:
            self._child = subprocess.Popen(self.command, stdout=log, stderr=log, **self._options)
        return self

    def ready(self):
        def is_up():
            assert self._child.poll() is None, f"{self.command} exited:\n{self.log.read_text()}"
            return self._is_ready()

        eventually(is_up, longest_pause=0.05)
        return self

    def start(self):
        return self.launch().ready()

    @property
    def pid(self):
        return self._child.pid

    @property
    def has_exited(self):
        return self._child.poll() is not None

    @property
    def environment(self):
        """Of its next start."""
        return self._options["env"]

    def send(self, number):
        self._child.send_signal(number)

    def stop(self, number=signal.SIGTERM):
        """Returns the exit status."""
        self.send(number)
        return self._child.wait(PATIENCE)

    def kill(self):
        self.stop(signal.SIGKILL)


def start_all(*processes):
    for process in [process.launch() for process in processes]:
        process.ready()
