"""Attachments, hidden fields, notices, and the page that they link to."""

import hashlib

import httpx
import pytest

from pausegate.approvals.attachments import MAX_BYTES
from tests.rig.approving import about_record, gated
from tests.rig.flows import approval, assign, flow, loop, node, post, subflow

CUT = 'Paid to {"name":"Acme","iban":[hidden]'
FILE = b"%PDF\x00\xff<script>" * 200_000


def test_a_file_is_kept_with_its_hash_and_opens_only_to_those_who_see_the_request(api):
    run, other = api.start(gated()), api.start(gated("outsider"))
    path = f"{run.request_path()}/attachments"

    assert api.post("outsider", path, FILE, name="x").status == 403
    assert api.post("starter", path, b"x" * (MAX_BYTES + 1), name="x").status == 413
    stored = api.post("starter", path, FILE, name='quote "7"\r\n.html').body
    opened = api.download("clerk", f"{path}/{stored['id']}")

    assert (opened.content, stored["sha256"]) == (FILE, hashlib.sha256(FILE).hexdigest())
    assert opened.headers["content-disposition"] == "attachment; filename*=UTF-8''quote%20%227%22%0D%0A.html"
    for request in (run, other):
        assert (
            api.download("outsider", f"{request.request_path()}/attachments/{stored['id']}").status_code
            == 404
        )
    assert other.vote("outsider", attachments=[stored["id"]]).status == 400
    request = run.request_path()
    run.vote(attachments=[stored["id"]])
    assert api.get("starter", f"{request}/actions").data[-1]["attachments"][0]["sha256"] == stored["sha256"]


def test_a_hidden_field_is_on_no_route_and_in_no_notice_but_still_counts(stack, receiver):
    api, secret = stack.api, "GB00SECRET"
    gate = approval(hideFields=["name"], binds=["pay"], lockRecord=False)
    pay = post("pay", receiver.url, body={"to": "{copy}", "all": "{record}"})
    run = about_record(
        stack, assign("note", copy="Dear {record.name}"), gate, pay, fields={"name": f"{secret}1"}
    )
    run.edit(name=f"{secret}2")
    refused, request = run.vote(), run.request_path()

    assert refused.refusal == (409, "PAYLOAD_CHANGED")
    paths = [
        request,
        f"{request}/actions",
        "/approvals/requests",
        "/notifications",
        run.path,
        f"{run.path}/evidence",
        "/audit/export",
    ]
    for path in paths:
        assert secret not in api.download("clerk" if path == "/notifications" else "admin", path).text, path
    assert api.get("admin", "/approvals/requests", q=secret).data == []
    run.vote()
    assert receiver.calls[0].json["to"] == f"Dear {secret}2"


def test_text_that_holds_a_whole_object_lacks_the_hidden_field_and_nothing_else(stack, receiver):
    subject = {
        "line": "Pay {record.payee} {record.amount}",
        "copy": "{copy}!",
        "memo": "{record.memo}: {record.amount}",
    }
    steps = (
        assign("note", copy="Paid to {record.payee}"),
        approval(hideFields=["iban"], subject=subject, binds=["pay"]),
        post("pay", receiver.url + "/?to={record.payee}&sum={record.amount}"),
    )
    fields = {"payee": {"name": "Acme", "iban": "SECRET"}, "amount": 7, "memo": '"iban":"'}
    run = about_record(stack, *steps, fields=fields)

    shown = run.request("clerk")["payload"]
    assert "SECRET" not in str([shown, run.read()])
    assert [shown[key] for key in subject] == ['Pay {"name":"Acme"} 7', CUT + "!", '"iban":": 7']
    assert shown["$requests"]["pay"]["url"].endswith("Acme%22%7D&sum=7")
    run.vote()
    assert "SECRET" in receiver.calls[0].path


def test_the_link_in_a_notice_gives_no_right(api):
    run = api.start(gated(), {"amount": "bold"})
    request = run.request()
    notices = api.get("clerk", "/notifications").data["notifications"]
    [link] = [notice["actionUrl"] for notice in notices if notice.get("sourceId") == request["id"]]

    opened = httpx.get(api.url + link, trust_env=False, follow_redirects=True)

    assert (link, opened.url.path, "bold" in opened.text) == (
        f"/approvals/{request['id']}",
        "/sign-in",
        False,
    )
    run.vote()
    assert api.inbox("starter", request["id"]) == ["approval.approved"]


def test_a_hidden_field_stays_hidden_as_a_loops_item_a_childs_input_and_in_a_url(stack, receiver):
    child = stack.api.publish(flow(approval(hideFields=["salary"]), inputs=["pay"]))
    each = loop("each", "{record.salaries}", approval(hideFields=["salaries"]))
    steps = (
        subflow("sub", child, input={"pay": "{record.salary}"}),
        each,
        post("pay", receiver.url + "/{record.salary}"),
    )
    run = about_record(stack, *steps, fields={"salary": "SECRET", "salaries": ["PRIVATE"]})

    for secret in ("SECRET", "PRIVATE"):
        assert secret not in str([run.request("clerk"), run.read()])
        run.vote()
    assert "SECRET" not in str(run.reaches("completed")) and receiver.calls[0].path == "/SECRET"


def everything_shown(run):
    """To the approver, and of the whole family to an admin."""
    api, request = run.api, run.request("clerk")
    flow_name = request["process_name"].removeprefix("flow:")
    asking = api.get("admin", f"/automation/{flow_name}/runs/{request['flow_run_id']}").data
    receipt = api.download("admin", f"{run.path}/evidence").raise_for_status().text
    return str([request, asking, run.read(), receipt])


@pytest.mark.parametrize("rules", [{}, {"subject": {"about": "{row}!", "sum": "{sum}"}}])
@pytest.mark.parametrize("row", ["Row {record}", "Earns {record.salary}", "{copy}"])
def test_a_hidden_field_stays_hidden_in_what_parents_pass_on(stack, rules, row):
    inputs = ["row", "sum"]
    child = stack.api.publish(flow(approval(hideFields=["salary"], **rules), inputs=inputs))
    between = stack.api.publish(
        flow(subflow("sub", child, input={"row": "{first}", "sum": "{sum}"}), inputs=["first", "sum"])
    )
    steps = (
        assign("note", copy="{record.salary}"),
        subflow("sub", between, input={"first": row, "sum": "Pay {record.amount}"}),
    )

    run = about_record(stack, *steps, fields={"salary": "SECRET", "amount": 7})

    assert "SECRET" not in everything_shown(run)
    assert run.request("clerk")["payload"]["sum"] == "Pay 7"


def test_an_items_other_fields_show_beside_the_one_that_is_hidden(stack):
    child = stack.api.publish(flow(approval(hideFields=["salary"]), inputs=["pay", "who"]))
    given = {"pay": "{item.salary}", "who": "{item.name}"}
    each = node("each", "map", collection="{record.staff}", flowName=child, input=given)

    run = about_record(stack, each, fields={"staff": [{"name": "Clerk", "salary": "SECRET"}]})

    assert "SECRET" not in everything_shown(run)
    assert run.request("clerk")["payload"].items() >= {"pay": "[hidden]", "who": "Clerk"}.items()


def test_a_nodes_output_does_not_show_a_hidden_field(stack):
    short = {"dialect": "cel", "source": "whole.result.text.substring(0, 38)"}
    steps = (
        node("whole", "script", function="later", inputs={"text": "Paid to {record.payee}"}),
        node("part", "script", function="later", inputs={"text": "{record.payee.iban}"}),
        assign("note", short=short),
        approval(hideFields=["iban"], subject={"text": "{whole.result.text}", "short": "{short}"}),
    )

    run = about_record(stack, *steps, fields={"payee": {"name": "Acme", "iban": "SECRET"}})

    assert "SECRET" not in everything_shown(run)
    assert run.request("clerk")["payload"] == {"text": CUT, "short": CUT}


def test_what_a_submitter_wrote_shows_whole_however_it_looks(stack, receiver):
    memo = 'Chairs {"iban":"and a yacht"}'
    body = {"line": "{record.memo} for {amount}", "memo": "{memo}"}
    steps = (approval(hideFields=["iban"], binds=["pay"]), post("pay", receiver.url, body=body))

    run = about_record(stack, *steps, fields={"memo": memo, "amount": 9000})
    by_hand = stack.api.start(
        flow(*steps[:1], post("pay", receiver.url), inputs=["amount"]), {"amount": memo}
    )

    shown = run.request("clerk")["payload"]
    assert (shown["memo"], shown["$requests"]["pay"]["body"]) == (
        memo,
        {"line": f"{memo} for 9000", "memo": memo},
    )
    shown = by_hand.request("clerk")["payload"]
    assert (shown["amount"], shown["$requests"]["pay"]["body"]) == (memo, {"amount": memo})
