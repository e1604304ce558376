"""A team's service with Pausegate inside, and the codec, interceptor and node types that it brings."""

from contextlib import asynccontextmanager
from dataclasses import replace
from datetime import timedelta
from typing import Literal

from cryptography.fernet import Fernet
from fastapi import FastAPI
from temporalio import activity, client, converter, worker
from temporalio.api.common.v1 import Payload
from temporalio.envconfig import ClientConfig

from pausegate.embed import PausegateApi, PausegatePlugin
from pausegate.errors import PausegateError
from pausegate.nodes import Authority, Config, CustomNode, Pause, TextTemplate
from pausegate.setup import Setup

CIPHER = Fernet(b"A" * 43 + b"=")
INTERCEPTED = set()


def note(what):
    INTERCEPTED.add(what)
    print(f"intercepted {what}", flush=True)


class Encryption(converter.PayloadCodec):
    async def encode(self, payloads):
        return [
            Payload(metadata={"encoding": b"binary/encrypted"}, data=CIPHER.encrypt(each.SerializeToString()))
            for each in payloads
        ]

    async def decode(self, payloads):
        return [Payload.FromString(CIPHER.decrypt(each.data)) for each in payloads]


class Watching(client.Interceptor, worker.Interceptor):
    def intercept_client(self, next):
        class Outbound(client.OutboundInterceptor):
            async def start_workflow(self, input):
                note("start")
                return await super().start_workflow(input)

        return Outbound(next)

    def intercept_activity(self, next):
        note("activity")
        return next


class ReserveConfig(Config):
    sku: TextTemplate


class Reserve(CustomNode):
    type: Literal["reserve"]
    config: ReserveConfig

    def run(self, step):
        match step.text(self.config.sku):
            case "sample":
                return {"free": True}
            case "hurried":
                return Pause(until=step.now + timedelta(milliseconds=200))
            case "unknown":
                raise KeyError("no such item")
        return Pause()


class Confirm(CustomNode):
    type: Literal["confirm"]
    resumed_by = Authority.CALLER

    def run(self, step):
        return Pause()


@activity.defn
async def echo(value: dict) -> dict:
    return value


CONVERTER = replace(converter.default(), payload_codec=Encryption())
SETUP = Setup(data_converter=CONVERTER, node_types=[Reserve, Confirm])
STANDALONE = replace(SETUP, interceptors=[Watching()])
NODES_ONLY = replace(SETUP, data_converter=None)


def create_app():
    pausegate = PausegateApi()

    @asynccontextmanager
    async def lifespan(_):
        config = ClientConfig.load_client_connect_config()
        temporal = await client.Client.connect(**config, data_converter=CONVERTER, interceptors=[Watching()])
        own = worker.Worker(temporal, task_queue="host", activities=[echo], plugins=[PausegatePlugin()])
        async with own, pausegate.running(temporal):
            yield

    app = FastAPI(lifespan=lifespan)
    app.mount("/inside", pausegate)

    @app.get("/intercepted")
    async def intercepted():
        return sorted(INTERCEPTED)

    @app.post("/reserved")
    async def reserved(pause_id: str):
        try:
            await pausegate.end_pause(pause_id, {"shelf": "B4"}, by="warehouse")
        except PausegateError as refusal:
            return refusal.reason
        return "ended"

    return app
