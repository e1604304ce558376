from tests.rig.flows import approval, edge, flow, mark, screen, timer, wait


def test_each_paused_run_says_what_it_waits_for_and_since_when(api):
    pauses = (
        wait("w", "docs"),
        timer("t", "P1D"),
        screen("s", waitForInput=True),
        approval("a", "position:finance"),
    )
    run = api.start(flow(*pauses, edges=[edge("start", name) for name in "wtsa"]))

    [listed] = api.get("admin", f"/automation/{run.flow}/runs", status="paused").data["runs"]

    waits = {pause["kind"]: pause for pause in listed["waitingFor"]}
    assert {kind: pause["nodeId"] for kind, pause in waits.items()} == {
        "signal": "w",
        "timer": "t",
        "screen": "s",
        "approval": "a",
    }
    assert all(pause["since"] >= listed["startedAt"] for pause in waits.values())
    assert waits["signal"]["signal"] == "docs"
    assert "dueAt" not in waits["signal"]
    assert waits["timer"]["dueAt"] > listed["startedAt"]
    assert waits["approval"]["pendingApprovers"] == ["clerk", "controller"]


def test_runs_are_listed_by_status_across_flows_and_in_pages(api):
    name = api.publish(flow(wait(), mark("after")))
    runs = [api.start(name) for _ in range(5)]
    runs[1].resume()
    runs[3].cancel()

    def page(path, **query):
        data = api.get("admin", path, **query).data
        return [run["id"] for run in data["runs"]], data.get("nextCursor")

    first, cursor = page(f"/automation/{name}/runs", status="paused", limit=2)
    assert first == [runs[4].id, runs[2].id]
    assert page(f"/automation/{name}/runs", status="paused", limit=2, cursor=cursor) == ([runs[0].id], None)
    assert page("/automation/_runs", status="cancelled", limit=1)[0] == [runs[3].id]
    assert "waitingFor" not in runs[1].read()
    assert api.get("starter", "/automation/_runs").refusal == (403, "PERMISSION_DENIED")


def test_a_bad_query_names_its_parameter(api):
    for query in (
        {"status": "sleeping"},
        {"limit": 101},
        {"limit": "many"},
        {"cursor": "x"},
        {"state": "paused"},
    ):
        reply = api.get("admin", "/automation/_runs", **query)

        assert reply.refusal == (400, "VALIDATION_FAILED")
        assert [field["field"] for field in reply.error["details"]["fields"]] == list(query)
