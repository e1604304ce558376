"""The team's own workflow and activity."""

from dataclasses import dataclass

from temporalio import activity, workflow

with workflow.unsafe.imports_passed_through():
    from books import books

    from pausegate.workflow import run_flow


@dataclass
class Payment:
    invoice: str
    cents: int
    key: str


@activity.defn
async def pay_invoice(payment: Payment) -> dict[str, int]:
    """The key makes it safe to run twice."""
    with books() as connection:
        row = (payment.key, payment.invoice, payment.cents)
        connection.execute("INSERT OR IGNORE INTO payments (key, invoice, cents) VALUES (?, ?, ?)", row)
        [[payment_id]] = connection.execute("SELECT id FROM payments WHERE key = ?", [payment.key])
    return {"id": payment_id}


@workflow.defn
class SettleInvoice:
    @workflow.run
    async def run(self, invoice_id: str, submitter: str) -> dict[str, str | None]:
        result = await run_flow("invoice_approval", record=("invoice", invoice_id), submitted_by=submitter)
        return {"status": result.status, "run": result.run_id, "payment": result.output.get("payment")}
