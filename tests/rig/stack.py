"""An installation as production runs it: separate API and worker processes on one database."""

import asyncio
import base64
import secrets
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import httpx
from sqlalchemy import text

from pausegate.directory.roster import Roster, apply_roster
from pausegate.directory.tokens import Scope, create_key, create_token
from pausegate.records.declarations import Declaration
from pausegate.store import schema, tables
from pausegate.store.database import Database
from tests.rig.api import Api
from tests.rig.flows import new_object
from tests.rig.ports import free_port
from tests.rig.processes import (
    Process,
    clean_environment,
    pausegate_command,
    python_module,
    run_pausegate,
    start_all,
)

ROOT = Path(__file__).parents[2]
USERS = [
    {"id": "admin", "name": "Admin", "roles": ["admin"]},
    {"id": "root", "name": "Second admin", "roles": ["admin"], "positions": ["board"]},
    {"id": "starter", "name": "Starter", "email": "starter@example.test", "positions": ["sales"]},
    {"id": "clerk", "name": "Clerk", "positions": ["finance", "sales"]},
    {"id": "controller", "name": "Controller", "positions": ["finance"]},
    {"id": "outsider", "name": "Outsider"},
    *({"id": role, "roles": [role]} for role in ("author", "operator", "auditor")),
]


class Stack:
    def __init__(self, folder, database_url, temporal, is_empty=False, **settings):
        self.folder, self.database_url, self.temporal = folder, database_url, temporal
        self.task_queue = f"queue-{secrets.token_hex(4)}"
        self.settings = {
            "PAUSEGATE_DATABASE_URL": database_url,
            "PAUSEGATE_TASK_QUEUE": self.task_queue,
            "PAUSEGATE_ALLOWED_NETWORKS": "127.0.0.1",
            # Generous, so that a slow machine does not turn a 200 into a 202.
            "PAUSEGATE_ANSWER_SECONDS": 60,
            "PAUSEGATE_SIGNING_KEY": base64.b64encode(secrets.token_bytes(32)).decode(),
            "PAUSEGATE_ENCRYPTION_KEYS": base64.b64encode(b"\xfb\xff" + secrets.token_bytes(30)).decode(),
            "PAUSEGATE_SETUP": "tests.rig.functions:SETUP",
            "PAUSEGATE_ALLOWED_TASK_QUEUES": f"team-{self.task_queue},unattended",
            "PAUSEGATE_WORKFLOW_KEY": "workflows",
            "TEMPORAL_ADDRESS": temporal.address,
            **settings,
        }
        self.processes = []
        if not is_empty:
            self.fill()

    def fill(self):
        self.with_database(schema.upgrade)
        self.set_users(USERS)
        self.issue_tokens(USERS)

    def issue_tokens(self, users):
        async def issue(sql):
            return {user["id"]: await create_token(sql, user["id"], by="cli:test") for user in users}

        self.tokens = self.transact(issue)

    def new_api(self, port=None, **settings):
        port = port or free_port()
        client = Api(f"http://127.0.0.1:{port}", self.tokens, (self.settings | settings)["PAUSEGATE_SETUP"])
        process = self._process(["api", "--port", port], client.is_up, settings)
        process.client = client
        return process

    def new_worker(self, **settings):
        port = free_port()

        def is_polling():
            try:
                return httpx.get(f"http://127.0.0.1:{port}", trust_env=False, verify=False).is_success
            except httpx.TransportError:
                return False

        return self._process(
            ["worker", "--health-port", port],
            is_polling,
            settings,
        )

    def new_host(self, app):
        """The API and the worker inside a team's app, which mounts the API at /inside."""
        port = free_port()
        self.host_url = f"http://127.0.0.1:{port}"
        self.api = Api(f"{self.host_url}/inside", self.tokens)
        return self._process(["uvicorn", "--factory", app, "--port", port], self.api.is_up, {}, python_module)

    def start(self):
        self.server, self.worker = self.new_api(), self.new_worker()
        self.api = self.server.client
        start_all(self.server, self.worker)
        return self

    def _process(self, arguments, is_ready, settings, command=pausegate_command):
        log = self.folder / f"{self.task_queue}-{arguments[0]}-{len(self.processes)}.log"
        environment = clean_environment(**self.settings | settings)
        self.processes.append(
            Process(command(*arguments), log, is_ready, forked=True, env=environment, cwd=ROOT)
        )
        return self.processes[-1]

    def close(self):
        for process in self.processes:
            if process.log.exists():
                process.kill()
                print(f"--- {process.log.name}\n{process.log.read_text()[-4000:]}")

    def cli(self, *arguments, **settings):
        return run_pausegate(*arguments, cwd=ROOT, **self.settings | settings)

    def remote(self, *arguments, user="admin"):
        return self.cli(*arguments, PAUSEGATE_URL=self.api.url, PAUSEGATE_TOKEN=self.tokens[user])

    def set_users(self, users):
        self.administer(apply_roster, Roster.model_validate({"users": users}))

    def declare(self, **declaration):
        """Adds an object that everyone may use, and returns its name."""
        declared = Declaration.model_validate(
            {"name": new_object(), "read": ["everyone"], "write": ["everyone"]} | declaration
        )
        row = {"name": declared.name, "declaration": declared.as_json()}
        self.transact(lambda sql: sql.execute(tables.objects.insert(), row))
        return declared.name

    def add_key(self, name, *flows, for_users=False, actions=()):
        self.tokens[name] = self.administer(
            create_key,
            name,
            Scope(flows, actions or (() if flows else ["records", "requests"]), (), for_users),
        )
        return name

    def sql(self, statement, **parameters):
        async def execute(connection):
            result = await connection.execute(text(statement), parameters)
            return result.all() if result.returns_rows else None

        return self.transact(execute)

    def administer(self, action, *arguments):
        return self.transact(partial(action, by="cli:test"), *arguments)

    def transact(self, action, *arguments):
        async def in_transaction(database):
            async with database.transaction() as connection:
                return await action(connection, *arguments)

        return self.with_database(in_transaction)

    def with_database(self, action):
        async def run():
            database = Database(self.database_url, schema=self.settings.get("PAUSEGATE_DATABASE_SCHEMA"))
            try:
                return await action(database)
            finally:
                await database.close()

        # In a thread, since Playwright keeps a loop running in the tests' own.
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(asyncio.run, run()).result()
