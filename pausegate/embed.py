"""Pausegate inside a team's own worker and FastAPI app. See docs/embedding.md."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import replace
from typing import Any

from starlette.types import ASGIApp, Receive, Scope, Send
from temporalio.client import Client
from temporalio.plugin import SimplePlugin
from temporalio.worker import Worker, WorkerConfig
from temporalio.worker.workflow_sandbox import SandboxedWorkflowRunner

from pausegate.api.app import create_app
from pausegate.errors import SetupError
from pausegate.runs.context import Context, open_context, require_ready
from pausegate.runs.door import end_custom_pause
from pausegate.runs.relay import relay
from pausegate.settings import Settings, read_settings
from pausegate.setup import Setup
from pausegate.store.chores import alongside
from pausegate.worker.process import SHARED_MODULES, working

__all__ = ["PausegateApi", "PausegatePlugin", "Settings", "Setup"]


class PausegatePlugin(SimplePlugin):
    """Runs flows for as long as the worker runs, with its client's converter, codec and interceptors.

    They get a task queue of their own, since their large payloads need a codec that a worker plugin
    cannot add to the client. Without `settings`, the `PAUSEGATE_*` variables are read.
    """

    def __init__(self, settings: Settings | None = None, setup: Setup | None = None) -> None:
        super().__init__("pausegate")
        self._settings, self._setup = settings or read_settings(), setup or Setup()

    def configure_worker(self, config: WorkerConfig) -> WorkerConfig:
        if config.get("task_queue") == self._settings.task_queue:
            raise SetupError(
                f"The task queue '{self._settings.task_queue}' is Pausegate's; see PAUSEGATE_TASK_QUEUE"
            )
        if isinstance(runner := config.get("workflow_runner"), SandboxedWorkflowRunner):
            config["workflow_runner"] = replace(
                runner, restrictions=runner.restrictions.with_passthrough_modules(*SHARED_MODULES)
            )
        return config

    async def run_worker(self, worker: Worker, next: Callable[[Worker], Awaitable[None]]) -> None:
        ours = self._setup.interceptors
        theirs = [
            each for each in worker.config(active_config=True).get("interceptors", ()) if each not in ours
        ]
        setup = replace(self._setup, interceptors=[*ours, *theirs])
        async with AsyncExitStack() as running:
            try:
                context = await running.enter_async_context(_opened(self._settings, setup, worker.client))
                await running.enter_async_context(working(context, context.temporal))
            except Exception:
                # Leaving `async with worker` waits for the worker's shutdown, which only a run completes.
                await asyncio.gather(worker.shutdown(), next(worker))
                raise
            await next(worker)


class PausegateApi:
    """An ASGI app to mount. It answers inside `running`, which belongs in the host app's lifespan."""

    def __init__(self, settings: Settings | None = None, setup: Setup | None = None) -> None:
        self._settings, self._setup = settings or read_settings(), setup or Setup()
        self._running: tuple[Context, ASGIApp] | None = None

    @asynccontextmanager
    async def running(self, client: Client) -> AsyncIterator[None]:
        async with (
            _opened(self._settings, self._setup, client) as context,
            alongside(context.notices.listen()),
        ):
            self._running = context, create_app(context)
            try:
                yield
            finally:
                self._running = None

    async def end_pause(self, pause_id: str, outputs: Mapping[str, Any], *, by: str) -> None:
        """End a pause at one of your own node types. It is audited as done `by` that name."""
        await end_custom_pause(self._current()[0], pause_id, dict(outputs), by)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._current()[1](scope, receive, send)

    def _current(self) -> tuple[Context, ASGIApp]:
        if self._running is None:
            raise SetupError("Enter `PausegateApi.running(client)` in your app's lifespan")
        return self._running


@asynccontextmanager
async def _opened(settings: Settings, setup: Setup, client: Client) -> AsyncIterator[Context]:
    async with open_context(settings, client, setup=setup) as context:
        await require_ready(context)
        async with alongside(relay(context)):
            yield context
