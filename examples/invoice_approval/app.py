"""The team's service: its worker and its FastAPI app, with Pausegate inside both. `uvicorn app:app`"""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import FastAPI
from paying import SettleInvoice, pay_invoice
from temporalio.client import Client
from temporalio.envconfig import ClientConfig
from temporalio.worker import Worker

from pausegate.embed import PausegateApi, PausegatePlugin

TASK_QUEUE = "invoices"
pausegate = PausegateApi()


@asynccontextmanager
async def lifespan(app: FastAPI) -> AsyncIterator[None]:
    client = app.state.temporal = await Client.connect(**ClientConfig.load_client_connect_config())
    worker = Worker(
        client,
        task_queue=TASK_QUEUE,
        workflows=[SettleInvoice],
        activities=[pay_invoice],
        plugins=[PausegatePlugin()],
    )
    async with worker, pausegate.running(client):
        yield


app = FastAPI(lifespan=lifespan)
app.mount("/pausegate", pausegate)


# These two have no sign-in. A real app takes the submitter from its own session.
@app.post("/invoices/{invoice_id}/submit")
async def submit(invoice_id: str, submitter: str) -> str:
    client: Client = app.state.temporal
    started = await client.start_workflow(
        SettleInvoice.run, args=[invoice_id, submitter], id=f"invoice-{invoice_id}", task_queue=TASK_QUEUE
    )
    return started.id


@app.get("/invoices/{invoice_id}/outcome")
async def outcome(invoice_id: str) -> dict[str, str | None]:
    client: Client = app.state.temporal
    return await client.get_workflow_handle_for(SettleInvoice.run, f"invoice-{invoice_id}").result()
