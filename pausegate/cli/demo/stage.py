"""The demo's processes: Temporal, an API, a worker and a stand-in ERP, in a temporary folder."""

import asyncio
import os
import subprocess
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from importlib.metadata import distribution
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
from sqlalchemy import URL

from pausegate.cli.embedded_temporal import HOST, embedded_temporal, free_ports
from pausegate.cli.files import read_model
from pausegate.directory.roster import Roster, apply_roster
from pausegate.directory.tokens import create_token
from pausegate.errors import SetupError
from pausegate.records.declarations import Declarations, apply_declarations
from pausegate.store import schema
from pausegate.store.database import Database

EXAMPLE = Path(str(distribution("pausegate").locate_file("pausegate/examples/supplier_onboarding")))
START_SECONDS = 60


class Stage:
    def __init__(self, folder: Path, temporal: str, client: httpx.AsyncClient) -> None:
        self.client = client
        self.tokens: dict[str, str] = {}
        self._folder = folder
        self._ports = dict(zip(("api", "worker", "erp"), free_ports(3), strict=True))
        self._processes: dict[str, subprocess.Popen[bytes]] = {}
        self._database_url = URL.create("sqlite", database=str(folder / "pausegate.db")).render_as_string()
        # The user's own settings may point at a real installation, which the demo must never touch.
        inherited = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("PAUSEGATE_", "TEMPORAL_"))
        }
        self._environment = inherited | {
            "PAUSEGATE_DATABASE_URL": self._database_url,
            "PAUSEGATE_ALLOWED_NETWORKS": HOST,
            "TEMPORAL_ADDRESS": temporal,
            "TEMPORAL_CONFIG_FILE": str(folder / "temporal.toml"),
        }

    def url(self, name: str) -> str:
        return f"http://{HOST}:{self._ports[name]}"

    async def prepare(self) -> None:
        database, roster = Database(self._database_url), read_model(EXAMPLE / "directory.json", Roster)
        await schema.upgrade(database)
        async with database.transaction() as sql:
            await apply_roster(sql, roster, by="cli:demo")
            await apply_declarations(sql, read_model(EXAMPLE / "objects.yaml", Declarations), by="cli:demo")
            self.tokens = {
                person.id: await create_token(sql, person.id, by="cli:demo") for person in roster.users
            }
        await database.close()

    async def start(self, *names: str) -> dict[str, int]:
        """Returns their process ids, once they all answer."""
        for name in names:
            self._launch(name)
        await asyncio.gather(*map(self._wait_for, names))
        return {name: self._processes[name].pid for name in names}

    def kill(self, *names: str) -> dict[str, int]:
        killed = {name: self._processes.pop(name) for name in names or list(self._processes)}
        for process in killed.values():
            process.kill()
            process.wait()
        return {name: process.pid for name, process in killed.items()}

    def _launch(self, name: str) -> None:
        arguments = {
            "api": ["-m", "pausegate", "api", "--port"],
            "worker": ["-m", "pausegate", "worker", "--health-port"],
            "erp": [str(EXAMPLE / "erp.py")],
        }
        with (self._folder / f"{name}.log").open("ab") as log:
            self._processes[name] = subprocess.Popen(
                [sys.executable, *arguments[name], str(self._ports[name])],
                cwd=self._folder,
                env=self._environment,
                stdout=log,
                stderr=log,
            )

    async def _wait_for(self, name: str) -> None:
        deadline = asyncio.get_running_loop().time() + START_SECONDS
        while self._processes[name].poll() is None and asyncio.get_running_loop().time() < deadline:
            with suppress(httpx.TransportError):
                if (await self.client.get(f"{self.url(name)}/api/v1/health")).is_success:
                    return
            await asyncio.sleep(0.05)
        raise SetupError(f"The {name} did not start:\n{(self._folder / f'{name}.log').read_text()}")


@asynccontextmanager
async def open_stage() -> AsyncIterator[Stage]:
    with TemporaryDirectory(prefix="pausegate-demo-") as name:
        folder = Path(name)
        async with (
            embedded_temporal(folder) as temporal,
            httpx.AsyncClient(timeout=30, trust_env=False) as client,
        ):
            stage = Stage(folder, temporal, client)
            try:
                await stage.prepare()
                yield stage
            finally:
                stage.kill()
