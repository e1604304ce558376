from datetime import UTC, datetime, timedelta

from sqlalchemy import select, update

from pausegate.store import tables
from pausegate.store.tables import approval_requests
from tests.rig.flows import approval, assign, edge, flow, post, subflow, wait
from tests.rig.processes import eventually


def test_a_caller_past_the_rate_limit_is_told_when_to_come_back_and_others_go_on(new_stack):
    api = new_stack(PAUSEGATE_REQUESTS_PER_MINUTE=5).new_api().start().client

    replies = [api.get("clerk", "/notifications") for _ in range(6)]

    assert [reply.status for reply in replies] == [200] * 5 + [429]
    assert 1 <= int(replies[-1].headers["retry-after"]) <= 60
    assert api.get("starter", "/notifications").status == 200
    assert [api.post(None, "/automation/hooks/a/b", {}).status for _ in range(6)] == [404] * 5 + [429]


def test_a_runs_state_has_a_limit_on_what_it_holds_and_not_on_what_it_has_written(new_stack):
    api, large = new_stack(PAUSEGATE_STATE_MIB=1).start().api, "x" * 600_000
    run = api.start(flow(wait("a"), wait("b"), wait("c"), wait("d"), assign("copy", twice="{text}")))

    assert [run.resume(inputs={"text": large + letter}).status for letter in "ab"] == [200, 200]
    assert run.resume(inputs={"more": large}).refusal == (413, "PAYLOAD_TOO_LARGE")
    assert run.resume().data["waitingFor"][0]["nodeId"] == "d"
    assert "more than 1 MiB" in run.resume().error["message"]


def test_only_with_a_retention_are_old_runs_pruned_and_their_receipts_stay_the_same(new_stack, receiver):
    stack = new_stack().start()
    api, child = stack.api, stack.api.publish(flow(post("pay", receiver.url, body={"iban": "GB33"})))
    name = api.publish(flow(wait(), approval(), subflow("rest", child), outputs=["note"]))
    old = api.start(name)
    old.id = api.trigger(name, key="order-1").data["runId"]
    recent, failed, live = (api.start(name) for _ in range(3))
    receiver.script = [200, 200, 422, 500]
    for run in (old, recent, failed):
        run.resume(inputs={"note": "private"})
        run.vote()
    in_doubt = api.start(
        flow(post("pay", receiver.url, body={}), wait(), edges=[edge("start", "pay"), edge("start", "hold")])
    )
    in_doubt.cancel()
    long_ago = datetime.now(UTC) - timedelta(days=31)
    aged = update(tables.runs).where(
        tables.runs.c.completed_at.is_not(None), tables.runs.c.root_id != recent.id
    )
    stack.transact(lambda sql: sql.execute(aged.values(completed_at=long_ago)))
    stack.transact(lambda sql: sql.execute(update(tables.notifications).values(created_at=long_ago)))
    stack.sql("DELETE FROM pausegate_outbox")

    def receipt():
        return api.get("auditor", f"{old.path}/evidence").data["receipt"] | {"issuedAt": None}

    before = receipt()
    stack.worker.stop()
    stack.worker.start()
    assert old.read()["output"]["note"] == "private"
    stack.new_worker(PAUSEGATE_RETENTION_DAYS=30).start()

    pruned = eventually(lambda: "prunedAt" in (run := old.read()) and run)
    eventually(lambda: not api.get("clerk", "/notifications").data["notifications"])
    assert (pruned["status"], pruned["steps"], pruned.get("output"), receipt()) == (
        "completed",
        [],
        None,
        before,
    )
    assert [run.read().get("prunedAt") for run in (recent, failed, live, in_doubt)] == [None] * 4
    family = "(SELECT id FROM pausegate_runs WHERE root_id = :id)"
    for table in ("run_state", "inbox", "dispatches", "pauses"):
        kept = repr(stack.sql(f"SELECT * FROM pausegate_{table} WHERE run_id IN {family}", id=old.id))
        assert "private" not in kept and "GB33" not in kept
    assert api.trigger(name, key="order-1").headers["location"].endswith(old.id)
    assert stack.cli("audit", "verify").returncode == 0


def test_a_list_of_requests_is_counted_up_to_a_thousand(new_stack):
    api = (stack := new_stack().start()).api
    api.start(flow(approval()))
    [row] = stack.transact(lambda sql: sql.execute(select(approval_requests))).mappings()

    def total_with(numbers):
        copies = [{**row, "id": f"areq_{number}", "pause_id": f"pause_{number}"} for number in numbers]
        stack.transact(lambda sql: sql.execute(approval_requests.insert(), copies))
        return api.get("admin", "/approvals/requests", limit=1).body.get("total")

    assert (total_with(range(999)), total_with([999])) == (1000, None)
    assert api.get("admin", "/approvals/requests", limit=5, offset=1000).body["total"] == 1001


def test_a_reason_has_a_limit_and_a_path_no_nul(api):
    run = api.start(flow(wait()))

    assert api.post("admin", f"{run.path}/cancel", {"reason": "x" * 2001}).status == 400
    assert api.raw("admin", "GET", "/api/v1/automation/a%00", params={"name": "b"}).status_code == 400
