"""Starts `python -m …` as a fork of a process that has imported Pausegate already, which saves 2 s each."""

import multiprocessing
import os
import runpy
import subprocess
import sys
from contextlib import suppress

_context = multiprocessing.get_context("forkserver")
_context.set_forkserver_preload(
    [
        __name__,
        "pausegate.cli.main",
        "pausegate.cli.dev",
        "pausegate.cli.auditing",
        "pausegate.client",
        "aiosqlite",
    ]
)


def _become(command, out, err, env, cwd):
    for number, path in ((1, out), (2, err)):
        os.dup2(os.open(path, os.O_WRONLY | os.O_APPEND), number)
    os.chdir(cwd or ".")
    os.environ.clear()
    os.environ.update(env)
    sys.path.insert(0, os.path.abspath("."))  # noqa: PTH100
    sys.argv = command[2:]
    runpy.run_module(command[2], run_name="__main__", alter_sys=True)


class Forked:
    """As much of `Popen` as the rig uses."""

    def __init__(self, command, out, err, env, cwd=None):
        out.touch()
        err.touch()
        self._command = command
        self._process = _context.Process(target=_become, args=(command, out, err, env, cwd), daemon=True)
        self._process.start()
        self.pid = self._process.pid

    def poll(self):
        return self._process.exitcode

    def send_signal(self, number):
        if self.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def wait(self, seconds):
        self._process.join(seconds)
        if self.poll() is None:
            self._process.kill()
            raise subprocess.TimeoutExpired(self._command, seconds)
        return self.poll()
