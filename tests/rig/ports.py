"""Ports for servers that are started later, or killed and started again."""

import getpass
import tempfile
from pathlib import Path

from filelock import FileLock

from pausegate.cli.embedded_temporal import is_free

# Below those that the system hands out, and in turn, so that nothing else takes one in between.
PORTS = range(12_000, 32_000)
TAKEN = Path(tempfile.gettempdir(), f"pausegate-test-ports-{getpass.getuser()}")


def free_port():
    while True:
        with FileLock(TAKEN.with_suffix(".lock")), TAKEN.open("ab") as tally:
            port = PORTS[tally.tell() % len(PORTS)]
            tally.write(b".")
        if is_free(port):
            return port
