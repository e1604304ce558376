import asyncio
import os
import signal
import socket
import sys
from contextlib import suppress
from datetime import timedelta
from subprocess import PIPE

import httpx
import psutil
import pytest
from temporalio import workflow
from temporalio.client import Client
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from pausegate.cli.embedded_temporal import DATABASE, embedded_temporal
from pausegate.cli.temporal_binary import EmbeddedTemporalError, temporal_binary
from tests.rig.ports import free_port

OWNER = """
import asyncio, pathlib, signal, sys
from pausegate.cli.embedded_temporal import embedded_temporal

async def main():
    async with embedded_temporal(pathlib.Path(sys.argv[1])) as address:
        try:
            print(address, flush=True)
            await asyncio.Event().wait()
        finally:
            print("stopping the worker", flush=True)
            sys.stdin.readline()

signal.signal(signal.SIGINT, signal.default_int_handler)
asyncio.run(main())
"""


@workflow.defn
class Collector:
    def __init__(self):
        self.notes = []

    @workflow.signal
    def note(self, text: str):
        self.notes.append(text)

    @workflow.run
    async def run(self) -> list[str]:
        await workflow.sleep(1)
        await workflow.wait_condition(lambda: "last" in self.notes)
        return self.notes


def worker(client):
    return Worker(
        client,
        task_queue="notes",
        workflows=[Collector],
        workflow_runner=UnsandboxedWorkflowRunner(),
        max_cached_workflows=0,
    )


async def start_collector(address):
    client = await Client.connect(address)
    return await client.start_workflow(
        Collector.run, id="collector", task_queue="notes", task_timeout=timedelta(seconds=2)
    )


async def until(condition):
    async with asyncio.timeout(30):
        while not condition():
            await asyncio.sleep(0.002)


def processes_in(folder):
    return [process for process in psutil.process_iter(["cwd"]) if process.info["cwd"] == str(folder)]


def port_of(address):
    return int(address.removeprefix("127.0.0.1:"))


@pytest.fixture
async def start_owner(tmp_path):
    await temporal_binary()
    owners = []

    async def start():
        owner = await asyncio.create_subprocess_exec(
            sys.executable, "-c", OWNER, tmp_path, stdin=PIPE, stdout=PIPE, start_new_session=True
        )
        owners.append(owner)
        return owner

    yield start
    for owner in owners:
        with suppress(ProcessLookupError):
            owner.kill()
        await owner.wait()


async def next_line(owner):
    return (await owner.stdout.readline()).decode().strip()


def kill_alone(pid):
    os.kill(pid, signal.SIGKILL)


def kill_group(pid):
    os.killpg(pid, signal.SIGKILL)


def kill_with_guard(pid):
    [guard] = psutil.Process(pid).children()
    guard.kill()
    kill_alone(pid)


@pytest.mark.parametrize("kill", [kill_alone, kill_group, kill_with_guard])
async def test_a_start_right_after_a_kill_carries_on_with_timers_and_signals(tmp_path, start_owner, kill):
    owner = await start_owner()
    address = await next_line(owner)
    run = await start_collector(address)
    client = await Client.connect(address)
    async with worker(client):
        async for event in run.fetch_history_events(wait_new_event=True):
            if event.HasField("timer_started_event_attributes"):
                break
    await run.signal(Collector.note, "before the kill")
    old_processes = set(processes_in(tmp_path))

    kill(owner.pid)
    await owner.wait()

    async with embedded_temporal(tmp_path) as new_address:
        assert new_address == address
        assert old_processes and old_processes.isdisjoint(processes_in(tmp_path))
        async with worker(client):
            await run.signal(Collector.note, "last")
            assert await asyncio.wait_for(run.result(), 30) == ["before the kill", "last"]


async def test_a_first_start_that_was_killed_does_not_spoil_the_folder(tmp_path, start_owner):
    owner = await start_owner()
    await until((tmp_path / DATABASE).exists)

    kill_with_guard(owner.pid)
    await owner.wait()

    async with embedded_temporal(tmp_path) as address:
        assert (await start_collector(address)).result_run_id


async def test_after_ctrl_c_the_server_stays_until_its_owner_is_done(tmp_path, start_owner):
    owner = await start_owner()
    address = await next_line(owner)

    os.killpg(owner.pid, signal.SIGINT)

    assert await next_line(owner) == "stopping the worker"
    assert (await start_collector(address)).result_run_id
    await owner.communicate(b"\n")
    assert processes_in(tmp_path) == []


async def test_a_folder_in_use_is_refused_and_its_server_carries_on(tmp_path, start_owner):
    address = await next_line(await start_owner())

    with pytest.raises(EmbeddedTemporalError, match="in use by another Pausegate process"):
        async with embedded_temporal(tmp_path):
            pass

    assert (await start_collector(address)).result_run_id


async def test_servers_run_side_by_side_on_loopback_only(tmp_path):
    first, second = tmp_path / "first", tmp_path / "second #2? 100%"
    ui_port = free_port()

    async with embedded_temporal(first) as one, embedded_temporal(second, ui_port=ui_port) as other:
        assert (await start_collector(one)).result_run_id != (await start_collector(other)).result_run_id
        async with httpx.AsyncClient(trust_env=False) as browser:
            listed = await browser.get(f"http://127.0.0.1:{ui_port}/api/v1/namespaces/default")
        assert listed.json()["namespaceInfo"]["name"] == "default"
        servers = processes_in(first) + processes_in(second)
        assert {link.laddr.ip for server in servers for link in server.net_connections()} == {"127.0.0.1"}

    assert set(tmp_path.iterdir()) == {first, second}
    assert processes_in(first) + processes_in(second) == []


async def test_workflows_move_to_a_new_port_when_the_last_one_is_taken(tmp_path):
    async with embedded_temporal(tmp_path) as old:
        await start_collector(old)

    with socket.create_server(("127.0.0.1", port_of(old))):
        async with embedded_temporal(tmp_path) as new:
            client = await Client.connect(new)
            run = client.get_workflow_handle("collector")
            await run.signal(Collector.note, "last")
            async with worker(client):
                assert await asyncio.wait_for(run.result(), 30) == ["last"]


async def test_a_taken_ui_port_is_named(tmp_path):
    port = free_port()

    with socket.create_server(("127.0.0.1", port)), pytest.raises(EmbeddedTemporalError, match=str(port)):
        async with embedded_temporal(tmp_path, ui_port=port):
            pass


async def test_a_damaged_database_is_reported_in_the_servers_words_and_kept(tmp_path):
    (tmp_path / DATABASE).write_text("not SQLite" * 100)

    with pytest.raises(EmbeddedTemporalError, match=r"(?s)stopped while starting.*not a database"):
        async with embedded_temporal(tmp_path):
            pass

    assert (tmp_path / DATABASE).read_text() == "not SQLite" * 100


async def test_a_file_in_place_of_the_folder_is_reported(tmp_path):
    (tmp_path / "data").touch()

    with pytest.raises(EmbeddedTemporalError, match="could not start Temporal in"):
        async with embedded_temporal(tmp_path / "data"):
            pass
