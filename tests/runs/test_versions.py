from tests.rig.flows import approval, flow, mark, wait


def test_editing_or_deleting_a_flow_leaves_its_parked_runs_on_their_version(new_stack):
    stack = new_stack().start()
    api = stack.api
    name = api.publish(flow(wait(), approval(), mark("first")))
    on_first = api.start(name)
    api.call(
        "admin", "PUT", f"/automation/{name}", {"definition": flow(wait("other"), mark("second"), name=name)}
    )
    on_second = api.start(name)
    api.call("admin", "DELETE", f"/automation/{name}")
    assert api.trigger(name).refusal == (404, "FLOW_NOT_FOUND")
    stack.worker.kill()
    stack.worker.start()

    assert on_second.resume().data["output"] == {"trail": "second;"}
    api.publish(flow(mark("third"), name=name))
    assert on_first.resume().data["waitingFor"][0]["kind"] == "approval"
    on_first.vote()

    assert on_first.read()["output"] == {"trail": "first;"}
    assert [run.read()["flowRevision"] for run in (on_first, on_second, api.start(name))] == [1, 2, 3]


def test_publishing_an_unchanged_flow_adds_no_revision(api):
    name = api.publish(flow(wait()))

    api.publish(api.get("admin", f"/automation/{name}").data)

    assert api.start(name).read()["flowRevision"] == 1
