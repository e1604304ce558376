import asyncio

from pausegate.flows import catalog
from pausegate.interpreter.beginning import Trigger
from pausegate.runs.context import open_context
from pausegate.runs.run import new_id
from pausegate.runs.start import start_run
from pausegate.settings import Settings
from tests.rig.api import Run
from tests.rig.flows import approval, flow, mark, subflow, wait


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


def test_a_publication_just_after_a_start_has_read_its_flow_gives_it_no_newer_child(api, stack):
    child = flow(wait())
    parent = api.publish(flow(subflow("call", api.publish(child))))
    read = stack.transact(catalog.current, parent)
    api.publish(child | {"version": 2})

    async def start():
        settings = Settings(database_url=stack.database_url, task_queue=stack.task_queue)
        async with open_context(settings, stack.temporal.address) as context, context.transaction() as tx:
            return await start_run(tx, read, Trigger(new_id("run"), {}, None), {"type": "manual"})

    pause = Run(api, parent, asyncio.run(start()).id).pause()

    assert Run(api, child["name"], pause["runId"]).read()["flowRevision"] == 1
