from decimal import Decimal

import pytest

from pausegate.runs.record_writes import MAX_CHAIN
from tests.rig.flows import approval, attempt, flow, loop, new_object, node, on_record, post, wait
from tests.rig.processes import eventually
from tests.rig.servers import Temporal


def create(node_id, name, **fields):
    return node(node_id, "create_record", objectName=name, fields=fields)


def test_numbers_pass_through_records_as_they_came_in(stack, receiver):
    name, amounts = stack.declare(), [Decimal("19.99"), 2**53 + 1]
    stack.api.publish(flow(on_record(name), post("pay", receiver.url, body="{record.amounts}")))

    stack.api.add(name, amounts=amounts)

    assert eventually(lambda: receiver.calls)[0].body == b"[19.99,9007199254740993]"


@pytest.mark.parametrize(
    ("config", "tag"),
    [({}, "A"), ({"filter": {"tag": "A{missing}"}}, "A"), ({"filter": {"tag": "{tag}"}}, {"$ne": "B"})],
    ids=["no filter", "missing value", "operator as input"],
)
def test_a_filter_that_would_widen_fails_the_node_and_deletes_nothing(stack, config, tag):
    name = stack.declare()
    stack.api.add(name, tag="A")
    delete = node("wipe", "delete_record", objectName=name, multi=True, **config)

    assert stack.api.start(flow(delete, inputs=["tag"]), {"tag": tag}).first.refusal == (400, "FLOW_FAILED")
    assert len(stack.api.records(name)) == 1


def test_a_flow_has_its_users_rights_unless_it_runs_as_the_system(stack):
    name = stack.declare(write=["position:finance"])
    as_user = stack.api.publish(flow(create("make", name)))

    assert "may not write" in stack.api.trigger(as_user).error["message"]
    assert stack.api.trigger(as_user, user="clerk").status == 200
    assert stack.api.start(flow(create("make", name), runAs="system")).first.status == 200
    assert (
        "not declared"
        in stack.api.start(flow(create("make", new_object()), runAs="system")).first.error["message"]
    )


def test_only_an_admin_starts_a_system_flow_that_has_its_own_trigger(stack):
    for start in (on_record(stack.declare()), node("start", "start", schedule="0 0 1 1 *")):
        name = stack.api.publish(flow(start, runAs="system"))

        assert stack.api.trigger(name).refusal == (403, "PERMISSION_DENIED")
        assert stack.api.trigger(name, user="admin").status == 200


def test_a_retry_does_not_create_a_record_again(stack, receiver):
    name, receiver.script = stack.declare(), [400]
    guarded = attempt(
        "guarded", create("make", name), post("pay", receiver.url), retry={"maxRetries": 1, "backoffMs": 1}
    )

    assert stack.api.start(flow(guarded)).first.status == 200
    assert (len(receiver.calls), len(stack.api.records(name))) == (2, 1)


def test_a_unique_field_can_be_caught_as_an_upsert(stack):
    name = stack.declare(unique=["code"])
    update = node(
        "again", "update_record", objectName=name, filter={"code": "x"}, fields={"seen": 2}, multi=True
    )
    upsert = stack.api.publish(
        flow(attempt("guarded", create("make", name, code="x", seen=1), catch=[update]))
    )

    assert [stack.api.trigger(upsert).status for _ in range(2)] == [200, 200]
    assert [record["seen"] for record in stack.api.records(name)] == [2]


def test_a_chain_of_flows_that_fire_each_other_stops_and_says_so(stack):
    name = stack.declare()
    breeder = stack.api.publish(flow(on_record(name), create("another", name)))

    stack.api.add(name)

    [stopped] = eventually(lambda: stack.api.runs(breeder, status="failed"))
    assert "chain stops" in stopped["error"]
    assert len(stack.api.records(name)) == MAX_CHAIN + 1


def test_a_trigger_sees_declared_fields_as_null_and_expands_lookups(stack):
    customers = stack.declare()
    orders = stack.declare(fields=["customer", "note"], lookups={"customer": customers})
    start = on_record(orders, expand=["customer"], condition="note == null")
    name = stack.api.publish(
        flow(start, node("read", "assignment", who="{record.customer.name}"), outputs=["who"])
    )

    stack.api.add(orders, customer=stack.api.add(customers, name="Acme"))

    assert eventually(lambda: stack.api.runs(name, status="completed"))[0]["output"]["who"] == "Acme"


def test_a_pending_approval_locks_its_record_until_its_run_is_cancelled(stack):
    api, name = stack.api, stack.declare()
    flow_name = api.publish(flow(on_record(name), approval()))
    path = f"/data/{name}/{api.add(name, amount=1)}"
    run = api.paused_run(flow_name)

    assert api.call("admin", "DELETE", path).refusal == (409, "RECORD_LOCKED")
    assert api.call("admin", "PATCH", path, {"amount": 2}).refusal == (409, "RECORD_LOCKED")
    run.cancel()
    assert api.call("admin", "DELETE", path).status == 200


def test_a_trigger_commits_with_its_write_and_survives_a_kill(new_stack, own_temporal):
    stack = new_stack(own_temporal).start()
    source, log = stack.declare(), stack.declare()
    name = stack.api.publish(flow(on_record(source), create("note", log, of="{record.id}")))
    own_temporal.kill()
    stack.worker.kill()

    ids = [stack.api.add(source) for _ in range(3)]
    stack.server.kill()
    own_temporal.start()
    stack.start()

    eventually(lambda: len(stack.api.runs(name, status="completed")) == 3)
    assert sorted(record["of"] for record in stack.api.records(log)) == sorted(ids)


def test_a_long_run_continues_as_new_and_writes_each_record_once(new_stack, tmp_path):
    temporal = Temporal(tmp_path / "temporal", "limit.historyCount.suggestContinueAsNew=40").start()
    try:
        stack = new_stack(temporal).start()
        name, items = stack.declare(), list(range(30))
        body = [create("make", name, n="{item}"), node("call", "script", function="later")]
        run = stack.api.start(flow(loop("each", items, *body), wait()))

        assert (
            temporal.history(run.id)
            .events[0]
            .workflow_execution_started_event_attributes.continued_execution_run_id
        )
        assert run.resume().status == 200
        assert [record["n"] for record in stack.api.records(name)] == items
    finally:
        temporal.kill()
