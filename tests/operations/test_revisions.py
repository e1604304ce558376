import json
from datetime import UTC, datetime, timedelta

from sqlalchemy import update

from pausegate.store.tables import flow_revisions
from tests.rig.flows import assign, flow, mark, subflow, wait


def test_a_folder_is_applied_diffed_and_rolled_back(stack, api, tmp_path):
    def apply(*definitions):
        for definition in definitions:
            (tmp_path / f"{definition['name']}.json").write_text(json.dumps(definition))
        return stack.remote("flows", "apply", tmp_path).stdout

    first, other = flow(wait(), mark("one")), flow(mark("other"))
    name = api.publish(first)
    api.publish(other)
    api.start(name)

    said = apply(flow(mark("two"), name=name), other)
    assert f"{name} is now at revision 2.\n  Runs still on revision 1: 1 (1 at hold)." in said
    assert f"{other['name']} stays at revision 1." in said
    assert '+      "id": "two"' in stack.remote("flows", "diff", name, 1, 2).stdout
    assert "is now at revision 3" in stack.remote("flows", "rollback", name, 1).stdout
    assert api.start(name).resume().data["output"]["trail"] == "one;"
    listed = json.loads(stack.remote("flows", "revisions", name, "--json").stdout)
    assert [(each["revision"], each["liveRuns"]) for each in listed] == [(3, 0), (2, 0), (1, 1)]


def test_one_bad_flow_keeps_all_from_being_published(api):
    good = flow(mark("good"))

    assert api.post("admin", "/automation/_apply", {"flows": [good, flow(type="wrong")]}).status == 400
    assert api.post("starter", "/automation/_apply", {"flows": [good]}).status == 403
    assert api.get("admin", f"/automation/{good['name']}").status == 404


def test_subflows_are_fixed_when_the_parent_starts(api):
    inner = api.publish(flow(mark("old")))
    keep = assign("keep", trail="{call.output.trail}")
    parent = api.publish(flow(wait(), subflow("call", api.publish(flow(subflow("call", inner), keep))), keep))
    before = api.start(parent)
    api.publish(flow(mark("new"), name=inner))

    assert [run.resume().data["output"]["trail"] for run in (before, api.start(parent))] == ["old;", "new;"]


def test_a_publication_by_a_clock_that_is_behind_still_comes_later(new_stack):
    api = (stack := new_stack().start()).api
    inner = api.publish(flow(mark("old")))
    parent = api.publish(flow(wait(), subflow("call", inner), assign("keep", trail="{call.output.trail}")))
    ahead = update(flow_revisions).values(published_at=datetime.now(UTC) + timedelta(hours=1))
    stack.transact(lambda sql: sql.execute(ahead))
    before = api.start(parent)

    api.publish(flow(mark("new"), name=inner))

    assert [run.resume().data["output"]["trail"] for run in (before, api.start(parent))] == ["old;", "new;"]
