"""Something for every page. `python -m tests.console.showcase` takes the README's pictures.

With a folder as its argument, it takes every page there: wide and light, and narrow and dark.
"""

import sys
from contextlib import closing
from decimal import Decimal
from pathlib import Path

from pausegate.interpreter.nodes.screen_fields import ANSWERS
from tests.rig.approving import RecordRun, edges_of
from tests.rig.browser import DESK, PHONE, chromium, link_for, new_page
from tests.rig.flows import (
    approval,
    assign,
    attempt,
    flow,
    loop,
    mark,
    node,
    on_record,
    parallel,
    post,
    screen,
    subflow,
    wait,
)
from tests.rig.installation import installation
from tests.rig.processes import eventually
from tests.rig.receiver import Receiver
from tests.rig.stack import ROOT

SIZES = [{"value": 1, "label": "Small"}, {"value": 2, "label": "Large"}]
EVERY_FIELD = [
    {"name": kind, "type": kind} | ({"options": SIZES} if kind in ("select", "radio", "multiselect") else {})
    for kind in ANSWERS
]
LINES = [
    {"item": "Standing desk", "quantity": 6, "unit_price": 540, "amount": 3240},
    {"item": "Monitor arm", "quantity": 12, "unit_price": Decimal("79.9"), "amount": Decimal("958.8")},
]


def invoice_flow(object_name, **rest):
    rules = {
        "behavior": "unanimous",
        "binds": ["pay"],
        "decisionOutputs": ["cost_centre"],
        "expiresAfter": "P7D",
    }
    nodes = [
        on_record(object_name, businessKey="{record.number}") | {"label": "An invoice arrives"},
        approval("finance", "position:finance", **rules) | {"label": "Finance approval"},
        node("rework", "approval_revise") | {"label": "Correct the invoice"},
        post(
            "pay", "/payments", connection="bank", body={"iban": "{record.iban}", "amount": "{record.total}"}
        )
        | {"label": "Pay the supplier"},
        node("tell", "notify", recipients=["starter"], title="Paid") | {"label": "Tell the buyer"},
    ]
    edges = edges_of(
        "start total>1000?finance approve:pay tell",
        "start total<=1000?pay",
        "finance revise:rework resubmit:finance",
    )
    return flow(*nodes, edges=edges, label="Invoice approval", variables=[], **rest)


def forty_nodes(child):
    steps = [mark(f"step_{number}") for number in range(24)]
    blocks = [
        parallel(
            "checks",
            [mark("credit"), wait("rating")],
            [mark("sanctions"), mark("record_it")],
            [approval("legal")],
        ),
        loop(
            "each_line",
            "{items}",
            mark("price"),
            attempt("reserve", subflow("stock", child), catch=[mark("back_order")]),
        ),
        node("route", "decision"),
        approval("board", "root"),
        node("declined", "end"),
        node("done", "end"),
    ]

    def line(first, last):
        return " ".join(f"step_{number}" for number in range(first, last))

    paths = [
        f"start {line(0, 3)} route size(items)>2?{line(3, 9)} board approve:{line(9, 13)} done",
        "board reject:declined",
    ]
    paths += [
        f"route size(items)<=2?{line(13, 16)} checks each_line {line(16, 20)} done",
        f"step_1 {line(20, 24)}",
    ]
    return flow(
        *steps,
        *blocks,
        edges=edges_of(*paths),
        defaults={"items": [1, 2]},
        label="Order to cash",
        name="order_to_cash",
    )


def fill(stack, receiver):
    """Returns each page, with a user who has something to see there."""
    api, name = stack.api, stack.declare()
    api.call("admin", "PUT", "/connections/bank", {"baseUrl": receiver.url})
    api.publish(invoice_flow(name, name="invoice_approval"))
    invoices = api.publish(
        invoice_flow(
            name,
            name="invoice_approval",
            description="Finance approves what is over 1,000, and the bank pays it once.",
        )
    )

    def invoice(number, title, total, **more):
        usual = {"currency": "EUR", "due_date": "2027-02-15", "iban": "DE89370400440532013000"}
        record_id = api.add(name, name=title, number=number, total=total, **usual | more)
        [run] = eventually(lambda: api.runs(invoices, businessKey=number))
        return RecordRun(api, invoices, run["id"], record_path=f"/data/{name}/{record_id}")

    desks = invoice("INV-1042", "Office furniture", 3900, lines=LINES)
    first_round = desks.request_path()
    desks.vote(verb="revise", comment="The total does not match the lines.")
    desks.edit(total=Decimal("4198.80"))
    api.post("starter", f"{first_round}/resubmit", {"comment": "Corrected."})
    api.post("starter", f"{desks.request_path()}/attachments", b"%PDF", name="INV-1042.pdf")
    desks.vote("controller", comment="Matches the order.")
    returned = invoice("INV-1043", "Cloud hosting, December", 12480)
    sent_back = returned.request_path()
    returned.vote(verb="revise", comment="Which project is this for?")
    invoice("INV-1044", "Legal advice", 2750).pause()
    receiver.script = [500]
    doubted = invoice("INV-1045", "Courier", 86).pause()
    receiver.script = [422]
    failed = invoice("INV-1046", "Catering", 1520)
    for voter in ("clerk", "controller"):
        failed.vote(voter)

    large = api.start(
        forty_nodes(api.publish(flow(assign("count", stock=1), name="check_stock", label="Check stock")))
    )
    asking = flow(
        screen("ask", *EVERY_FIELD, title="About the supplier"),
        name="questionnaire",
        label="Questionnaire",
        inputs=["note"],
    )
    form = api.start(asking)

    def page_of(path):
        return path.replace("/requests", "")

    return {
        "inbox": ("clerk", "/"),
        "own inbox": ("starter", "/"),
        "empty inbox": ("outsider", "/"),
        "request": ("clerk", page_of(desks.request_path())),
        "override": ("admin", page_of(desks.request_path())),
        "sent back": ("starter", page_of(sent_back)),
        "record": ("starter", page_of(sent_back) + "/record"),
        "screen": ("starter", f"/forms/{form.id}"),
        "rest": ("starter", f"/forms/{desks.id}"),
        "runs": ("admin", "/runs"),
        "attention": ("admin", "/attention"),
        "run": ("admin", f"/runs/{desks.id}"),
        "failed run": ("admin", f"/runs/{failed.id}"),
        "large run": ("admin", f"/runs/{large.id}"),
        "call": ("admin", f"/dispatches/{doubted['dispatchId']}"),
        "flows": ("admin", "/flows"),
        "flow": ("admin", f"/flows/{invoices}"),
        "large flow": ("starter", "/flows/order_to_cash"),
        "diff": ("admin", f"/flows/{invoices}/diff?old=1&new=2"),
        "start": ("starter", "/flows/questionnaire/start"),
        "missing": ("outsider", page_of(desks.request_path())),
        "sign in": (None, "/sign-in"),
        "link": (None, link_for(stack, "clerk").removeprefix(api.url)),
    }


def visit_all(browser, stack, pages):
    """Yields each page's name and the browser's page, once wide and light, and once narrow and dark."""
    for user in dict.fromkeys(user for user, _ in pages.values()):
        page = new_page(browser, stack, user)
        for name in (name for name in pages if pages[name][0] == user):
            for look, size, scheme in (("wide", DESK, "light"), ("narrow", PHONE, "dark")):
                page.set_viewport_size(size)
                page.emulate_media(color_scheme=scheme)
                page.goto(pages[name][1])
                yield f"{name.replace(' ', '-')}-{look}", page
        page.context.close()


def main(folder=None):
    with (
        installation("sqlite", PAUSEGATE_TEMPORAL_UI_URL="http://127.0.0.1:8233") as stack,
        closing(Receiver()) as receiver,
        chromium() as browser,
    ):
        pages = fill(stack, receiver)
        for name, page in visit_all(
            browser, stack, pages if folder else {name: pages[name] for name in ("request", "run")}
        ):
            if folder or name.endswith("wide"):
                page.screenshot(path=Path(folder or ROOT / "docs/images", f"{name}.png"), full_page=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
