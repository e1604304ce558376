"""Temporal and PostgreSQL."""

import asyncio
import os
import secrets
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
from temporalio.api.common.v1 import WorkflowExecution
from temporalio.api.workflowservice.v1 import ResetWorkflowExecutionRequest
from temporalio.client import Client

from pausegate.cli.embedded_temporal import server_command
from pausegate.cli.temporal_binary import temporal_binary
from tests.rig.ports import free_port
from tests.rig.processes import Process, eventually


async def reset(client, run_id, choose):
    """Back to the end of the workflow task that `choose` picks."""
    history = await client.get_workflow_handle(run_id).fetch_history()
    tasks = [
        event.event_id
        for event in history.events
        if event.HasField("workflow_task_completed_event_attributes")
    ]
    request = ResetWorkflowExecutionRequest(
        namespace="default",
        workflow_execution=WorkflowExecution(workflow_id=run_id),
        workflow_task_finish_event_id=choose(tasks),
        request_id=secrets.token_hex(16),
    )
    await client.workflow_service.reset_workflow_execution(request)


class Temporal(Process):
    def __init__(self, folder, *dynamic_config):
        folder.mkdir(exist_ok=True)
        port, self.binary = free_port(), asyncio.run(temporal_binary())
        self.address = f"127.0.0.1:{port}"
        options = [f"--dynamic-config-value={setting}" for setting in dynamic_config]
        super().__init__(
            server_command(self.binary, folder, port) + options, folder / "temporal.log", self._answers
        )

    def _answers(self):
        command = [
            self.binary,
            "operator",
            "namespace",
            "describe",
            "-n",
            "default",
            "--address",
            self.address,
        ]
        return subprocess.run(command, capture_output=True).returncode == 0

    def call(self, action):
        """Run `action(client)` as anyone with access to the namespace could."""

        async def connected():
            return await action(await Client.connect(self.address))

        return asyncio.run(connected())

    def signal(self, run_id, name, *arguments):
        self.call(lambda client: client.get_workflow_handle(run_id).signal(name, args=arguments))

    def history(self, run_id):
        return self.call(lambda client: client.get_workflow_handle(run_id).fetch_history())

    def reset(self, run_id, task=0):
        """Back to the end of that workflow task."""
        self.call(lambda client: reset(client, run_id, lambda tasks: tasks[task]))

    def result(self, run_id):
        return self.call(lambda client: asyncio.wait_for(client.get_workflow_handle(run_id).result(), 60))


class Postgres(Process):
    def __init__(self, *, syncs=False):
        initdb = shutil.which("initdb")
        assert initdb, "--database postgres needs PostgreSQL's server programs (initdb) on PATH"
        self._bin, self.port = Path(initdb).resolve().parent, free_port()
        self._folder = Path(tempfile.mkdtemp(prefix="pausegate-postgres-"))
        # PostgreSQL refuses to run as root.
        user = {"user": "nobody"} if os.geteuid() == 0 else {}
        if user:
            shutil.chown(self._folder, "nobody")
        options, data = {"cwd": self._folder, **user}, self._folder / "data"
        create = [initdb, "-D", data, "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-sync"]
        subprocess.run(create, check=True, capture_output=True, **options)
        command = [
            self._bin / "postgres",
            "-D",
            data,
            "-p",
            str(self.port),
            "-h",
            "127.0.0.1",
            "-k",
            "",
            *([] if syncs else ["-F"]),
        ]
        super().__init__(command, self._folder / "log", lambda: self._client("pg_isready") == 0, **options)

    def _client(self, program, *arguments):
        command = [self._bin / program, "-h", "127.0.0.1", "-p", str(self.port), "-U", "postgres", *arguments]
        return subprocess.run(command, capture_output=True).returncode

    def run(self, program, *arguments):
        subprocess.run([self._bin / program, *arguments], check=True)

    def new_database(self):
        name = f"test_{secrets.token_hex(4)}"
        assert self._client("createdb", name) == 0
        return f"postgresql://postgres@127.0.0.1:{self.port}/{name}"

    def crash(self):
        self.stop(signal.SIGQUIT)

    def kill(self):
        """With its backends, as a power cut would."""
        family = psutil.Process(self.pid).children()
        super().kill()
        for process in family:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        eventually(lambda: not any(map(_is_alive, family)))

    @contextmanager
    def frozen(self):
        family = [psutil.Process(self.pid), *psutil.Process(self.pid).children()]
        for process in family:
            process.suspend()
        try:
            yield
        finally:
            for process in family:
                process.resume()

    def remove(self):
        self.crash()
        shutil.rmtree(self._folder)


def _is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False
