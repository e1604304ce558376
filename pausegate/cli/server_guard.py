"""A script that runs a server for as long as its own standard input stays open.

    python server_guard.py LOCK_FILE COMMAND...

The owner holds the other end of that pipe, which the operating system closes however the owner ends.
LOCK_FILE is held until the server is gone. This runs by path, so that it starts without importing Pausegate.
"""

import ctypes
import os
import signal
import subprocess
import sys
import threading

from filelock import lock_descriptor

PR_SET_PDEATHSIG = 1


def _die_with_the_guard() -> None:
    # Whatever kills every Python process takes the guard along with the owner.
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)


def _kill_when_input_closes(server: subprocess.Popen[bytes]) -> None:
    os.read(sys.stdin.fileno(), 1)
    # The server stores everything before it acknowledges it, so a graceful stop would only take longer.
    server.kill()


def guard(lock_file: str, command: list[str]) -> int:
    lock = os.open(lock_file, os.O_RDWR | os.O_CREAT, 0o644)
    lock_descriptor(lock)
    server = subprocess.Popen(
        command,
        stdin=lock,  # Sharing the descriptor keeps the lock held even if the guard dies first.
        preexec_fn=_die_with_the_guard,
    )
    threading.Thread(target=_kill_when_input_closes, args=[server], daemon=True).start()
    return server.wait()


if __name__ == "__main__":
    sys.exit(guard(sys.argv[1], sys.argv[2:]))
