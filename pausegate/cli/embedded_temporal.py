"""A Temporal dev server that keeps its state in a folder and never outlives the process that started it."""

import asyncio
import socket
import subprocess
import sys
from collections.abc import AsyncIterator, Iterator
from contextlib import ExitStack, asynccontextmanager, contextmanager, suppress
from datetime import timedelta
from pathlib import Path

from filelock import AsyncFileLock, FileLock, Timeout
from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest
from temporalio.client import Client
from temporalio.service import RPCError

from pausegate.cli.temporal_binary import EmbeddedTemporalError, temporal_binary

HOST = "127.0.0.1"
START_SECONDS = 60

DATABASE = "temporal.db"
LOG = "temporal.log"
LAST_PORT = "temporal.port"
UNFINISHED = "temporal.unfinished"
OWNER_LOCK = "temporal-owner.lock"
SERVER_LOCK = "temporal-server.lock"

GUARD = Path(__file__).with_name("server_guard.py")

# One sync a commit instead of the default journal's several, and still safe against a power cut.
SQLITE_PRAGMAS = {"journal_mode": "WAL", "synchronous": "FULL"}

DYNAMIC_CONFIG = {
    # The server has one shard, so at the default of 20 each task of a busy run would wait up to 50 ms.
    "history.transferProcessorMaxPollRPS": 1000,
    # By default no timer or retry fires sooner than a second from now.
    "history.timerProcessorMaxTimeShift": '"50ms"',
    # On one server, the default four partitions only forward tasks to each other.
    "matching.numTaskqueueReadPartitions": "1",
    "matching.numTaskqueueWritePartitions": "1",
}


def free_ports(count: int) -> list[int]:
    """Each is held until all are chosen, so that none comes twice."""
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server((HOST, 0))).getsockname()[1] for _ in range(count)]


def server_command(binary: Path, data_dir: Path, port: int, *, ui_port: int | None = None) -> list[str]:
    """The dev server's command line. It picks free loopback ports for its internal services by itself."""
    return [
        str(binary),
        "server",
        "start-dev",
        f"--ip={HOST}",
        f"--port={port}",
        "--headless" if ui_port is None else f"--ui-port={ui_port}",
        f"--db-filename={data_dir / DATABASE}",
        *(f"--sqlite-pragma={name}={value}" for name, value in SQLITE_PRAGMAS.items()),
        *(f"--dynamic-config-value={name}={value}" for name, value in DYNAMIC_CONFIG.items()),
    ]


@asynccontextmanager
async def embedded_temporal(
    data_dir: Path, *, port: int = 0, ui_port: int | None = None
) -> AsyncIterator[str]:
    """Run a server on `data_dir`, and yield its address once the `default` namespace takes calls.

    The server stops with the context, or with this process however it ends. The next start on the folder
    has everything that was acknowledged, and the same port if that is free.
    """
    with ExitStack() as stack:
        try:
            stack.enter_context(_sole_ownership(data_dir))
            binary = await temporal_binary()
            await _wait_for_previous_server(data_dir)
            if ui_port is not None and not is_free(ui_port):
                raise EmbeddedTemporalError(f"port {ui_port} is not free for the Temporal UI")
            if port and not is_free(port):
                raise EmbeddedTemporalError(f"port {port} is not free for Temporal")
            port = port or _choose_port(data_dir)
            with _whole_database_or_none(data_dir):
                # Temporal puts the database's path into a URL unescaped, so it gets a relative one.
                command = server_command(binary, Path(), port, ui_port=ui_port)
                guard = stack.enter_context(_guarded(command, data_dir))
                await _wait_until_ready(guard, data_dir, port)
            (data_dir / LAST_PORT).write_text(str(port))
        except OSError as error:
            raise EmbeddedTemporalError(f"could not start Temporal in {data_dir}: {error}") from error
        yield f"{HOST}:{port}"


@contextmanager
def _sole_ownership(data_dir: Path) -> Iterator[None]:
    data_dir.mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(data_dir / OWNER_LOCK).acquire(blocking=False)
    except Timeout:
        raise EmbeddedTemporalError(
            f"{data_dir} is in use by another Pausegate process. Stop that one, or choose another folder."
        ) from None
    with held:
        yield


async def _wait_for_previous_server(data_dir: Path) -> None:
    """The server of an owner that was just killed holds the database and the port for a moment longer."""
    async with AsyncFileLock(data_dir / SERVER_LOCK, timeout=START_SECONDS):
        pass


def is_free(port: int) -> bool:
    try:
        socket.create_server((HOST, port)).close()
    except (OSError, OverflowError):
        return False
    return True


def _choose_port(data_dir: Path) -> int:
    with suppress(FileNotFoundError, ValueError):
        if is_free(port := int((data_dir / LAST_PORT).read_text())):
            return port
    return free_ports(1)[0]


@contextmanager
def _whole_database_or_none(data_dir: Path) -> Iterator[None]:
    """Temporal creates its tables only in a new file, so it cannot finish a first start that was killed."""
    unfinished = data_dir / UNFINISHED
    if unfinished.exists() or not (data_dir / DATABASE).exists():
        unfinished.touch()
        for suffix in ("", "-journal", "-wal", "-shm"):
            (data_dir / f"{DATABASE}{suffix}").unlink(missing_ok=True)
    yield
    unfinished.unlink(missing_ok=True)


@contextmanager
def _guarded(command: list[str], data_dir: Path) -> Iterator[subprocess.Popen[bytes]]:
    """Leaving closes the guard's input, and waits until it has stopped the server."""
    with suppress(FileNotFoundError):
        (data_dir / LOG).replace(data_dir / f"{LOG}.1")
    with (
        (data_dir / LOG).open("wb") as log,
        subprocess.Popen(
            [sys.executable, "-P", GUARD, SERVER_LOCK, *command],
            cwd=data_dir,
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            # Out of the terminal's reach: after Ctrl-C the worker needs the server to hand in its tasks.
            start_new_session=True,
        ) as guard,
    ):
        yield guard


async def _wait_until_ready(guard: subprocess.Popen[bytes], data_dir: Path, port: int) -> None:
    log = data_dir / LOG
    with suppress(TimeoutError):
        async with asyncio.timeout(START_SECONDS):
            while guard.poll() is None:
                if _has_announced(log, port) and await _takes_calls(port):
                    return
                await asyncio.sleep(0.02)
    outcome = f"was not ready in {START_SECONDS} s" if guard.poll() is None else "stopped while starting"
    last_lines = log.read_text("utf-8", errors="replace").splitlines()[-5:]
    raise EmbeddedTemporalError("\n".join([f"Temporal {outcome}. The end of {log}:", *last_lines]))


def _has_announced(log: Path, port: int) -> bool:
    """Until our server prints its address, whatever answers on the port may be someone else's."""
    return f"localhost:{port}\n".encode() in log.read_bytes()


async def _takes_calls(port: int) -> bool:
    try:
        client = await Client.connect(f"{HOST}:{port}")
        await client.workflow_service.describe_namespace(
            DescribeNamespaceRequest(namespace="default"), timeout=timedelta(seconds=5)
        )
    except (RuntimeError, RPCError):  # The SDK reports a failed connection as a RuntimeError.
        return False
    return True
