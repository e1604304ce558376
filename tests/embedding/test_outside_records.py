"""Objects that live in a team's own system."""

import json

import pytest

from tests.rig.approving import edges_of
from tests.rig.flows import approval, flow, mark, new_object, node, on_record, post, wait
from tests.rig.processes import eventually


class Invoices:
    """One invoice, "7", in a table of the team's."""

    def __init__(self, stack):
        self._stack, self._table = stack, new_object()
        stack.sql(f"CREATE TABLE {self._table} (id INTEGER, amount INTEGER, status TEXT, seen INTEGER)")
        stack.sql(f"INSERT INTO {self._table} VALUES (7, 100, 'open', 0)")
        source = {"type": "sql", "table": self._table, "keyType": "integer"}
        self.name = stack.declare(source=source, fields=["amount", "status"])

    def change(self, statement):
        self._stack.sql(statement.format(self._table))


@pytest.fixture
def invoices(stack):
    return Invoices(stack)


def report(api, name, operation="create", event="e1", user="starter", record_id="7", **rows):
    return api.post(
        user, "/events", {"eventId": event, "object": name, "id": record_id, "operation": operation} | rows
    )


def awaiting_approval(api, name, receiver, record_id="7"):
    nodes = approval(), wait(), post("pay", receiver.url, body={"amount": "{record.amount}"})
    edges = edges_of("start record.status=='open'?gate approve:hold pay")
    flow_name = api.publish(flow(on_record(name), *nodes, edges=edges))
    assert report(api, name, record_id=record_id).status == 202
    return api.paused_run(flow_name)


def test_an_unchanged_invoice_is_paid_and_no_lock_is_claimed(api, invoices, receiver):
    run = awaiting_approval(api, invoices.name, receiver)
    assert (run.request()["lock_record"], run.request()["payload"]["amount"]) == (False, 100)

    invoices.change("UPDATE {} SET seen = 1")
    run.vote()
    run.resume()

    assert [call.json for call in receiver.calls] == [{"amount": 100}]


@pytest.mark.parametrize("change", ["UPDATE {} SET status = 'void'", "DELETE FROM {}"])
@pytest.mark.parametrize("when", ["before the vote", "after it"])
def test_a_voided_invoice_is_not_paid(api, invoices, receiver, change, when):
    run = awaiting_approval(api, invoices.name, receiver)

    if when == "after it":
        run.vote()
        invoices.change(change)
        run.resume()
    else:
        invoices.change(change)
        assert run.vote().status == 409

    eventually(lambda: run.read().get("completedAt"))
    assert receiver.calls == []


def test_an_edited_invoice_is_approved_again(api, invoices, receiver):
    run = awaiting_approval(api, invoices.name, receiver)
    run.vote()
    invoices.change("UPDATE {} SET amount = 900")
    run.resume()

    assert run.request()["changes"] == [{"field": "amount", "from": 100, "to": 900}]
    run.vote()
    run.reaches("completed")
    assert [call.json for call in receiver.calls] == [{"amount": 900}]


def test_nothing_is_decided_or_sent_while_the_source_cannot_be_read(api, invoices, receiver):
    run = awaiting_approval(api, invoices.name, receiver)
    away, back = "ALTER TABLE {0} RENAME TO {0}_away", "ALTER TABLE {0}_away RENAME TO {0}"

    invoices.change(away)
    assert run.vote().refusal == (503, "SOURCE_UNAVAILABLE")
    invoices.change(back)
    run.vote()
    invoices.change(away)
    run.resume()
    assert (run.pause()["kind"], receiver.calls) == ("held", [])

    invoices.change(back)
    api.post(
        "admin",
        f"/dispatches/{run.pause()['dispatchId']}/resolve",
        {"outcome": "did_not_happen", "reason": "Back"},
    )
    run.reaches("completed")
    assert len(receiver.calls) == 1


def test_a_record_behind_an_activity(stack, api, team, receiver, ref):
    name = stack.declare(source={"type": "activity", "name": "read_record", "taskQueue": team.queue})
    team.records[ref] = {"amount": 100, "status": "open"}
    run = awaiting_approval(api, name, receiver, ref)
    run.vote()

    team.records[ref]["status"] = "void"
    run.resume()

    eventually(lambda: run.read().get("completedAt"))
    assert receiver.calls == []


def test_a_record_behind_a_connection(stack, api, receiver, ref):
    api.call("admin", "PUT", f"/connections/books_{ref}", {"baseUrl": receiver.url})
    source = {"type": "http", "connection": f"books_{ref}", "path": "/invoices/{id}", "recordPath": "data"}
    name = stack.declare(source=source)
    receiver.script = [(200, {}, json.dumps({"data": {"amount": 100}}).encode()), 404, 500]

    found, missing, unknown = (api.get("starter", f"/data/{name}/a%3Fb") for _ in range(3))

    assert (found.body["record"], receiver.calls[0].path) == ({"amount": 100, "id": "a?b"}, "/invoices/a%3Fb")
    assert (missing.status, unknown.status) == (404, 503)


def test_a_refusal_inside_a_200_is_not_taken_for_the_record(stack, api, receiver, ref):
    api.call("admin", "PUT", f"/connections/books_{ref}", {"baseUrl": receiver.url, "errorPath": "error"})
    name = stack.declare(source={"type": "http", "connection": f"books_{ref}", "path": "/invoices/{id}"})
    receiver.script = [(200, {}, b'{"ok": false, "error": "ratelimited"}')]

    refused = api.get("starter", f"/data/{name}/7")

    assert (refused.status, "ratelimited" in str(refused.body)) == (503, True)


def test_an_event_counts_once_and_knows_what_came_before(api, invoices):
    changed = on_record(invoices.name, "record-after-update", condition="previous.amount != record.amount")
    name = api.publish(flow(changed, mark("ran")))
    report(api, invoices.name)
    invoices.change("UPDATE {} SET amount = 900")

    assert [report(api, invoices.name, "update", "e2").data["duplicate"] for _ in range(2)] == [False, True]
    assert report(api, invoices.name, "delete", "e2").status == 422
    report(api, invoices.name, "update", "e3")
    assert len(api.runs(name)) == 1


def test_only_a_writer_reports_and_only_what_is_there(stack, api, invoices):
    closed = stack.declare(source={"type": "sql", "table": "nothing"}, write=["user:clerk"])

    assert report(api, closed).status == 403
    assert report(api, invoices.name, record_id="8").status == 404
    assert report(api, invoices.name, record_id="07").status == 404
    assert report(api, stack.declare()).status == 400


def test_it_is_read_by_id_and_never_written(api, invoices):
    get = node("get", "get_record", objectName=invoices.name, filter={"id": "7"}, outputVariable="found")

    assert api.start(flow(get, outputs=["found"])).first.data["output"]["found"]["amount"] == 100
    assert api.call("admin", "PATCH", f"/data/{invoices.name}/7", {"amount": 1}).status == 400


def test_a_reported_deletion_closes_the_request(api, invoices, receiver):
    run = awaiting_approval(api, invoices.name, receiver)
    invoices.change("DELETE FROM {}")

    report(api, invoices.name, "delete", "e2")

    assert "deleted" in run.reaches("failed")["error"]


def test_late_events_that_carry_their_rows_each_count(api, invoices):
    changed = on_record(
        invoices.name, "record-after-update", condition="previous.amount < 50 && record.amount >= 50"
    )
    name = api.publish(flow(changed, mark("ran")))
    assert report(api, invoices.name, "update").status == 400

    for before, after in [(10, 20), (20, 60), (60, 100)]:
        report(
            api, invoices.name, "update", f"e{after}", previous={"amount": before}, record={"amount": after}
        )

    assert len(api.runs(name)) == 1


def test_a_record_has_one_id(stack, api, team, ref):
    name = stack.declare(source={"type": "activity", "name": "read_record", "taskQueue": team.queue})
    team.records[ref] = team.records[f"0{ref}"] = {"id": ref}

    assert [api.get("admin", f"/data/{name}/{each}").status for each in (ref, f"0{ref}")] == [200, 404]
