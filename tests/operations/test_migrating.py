"""Moving runs between revisions, through the API and the command."""

from tests.rig.approving import about_record
from tests.rig.flows import approval, assign, flow, loop, mark, on_record, post, wait


def migrate(*runs, **body):
    asked = {"runIds": [run.id for run in runs], "reason": "New release", **body}
    return runs[0].api.post("operator", "/operations/migrate", asked).data["runs"]


def test_parked_runs_move_with_their_variables_after_a_dry_run(stack, api, receiver):
    def revision(pay, hold, *more, **rest):
        return flow(
            post(pay, receiver.url, body={}),
            loop("each", "{items}", hold),
            *more,
            defaults={"items": [1, 2]},
            **rest,
        )

    run = api.start(revision("pay", wait("hold", "go"), mark("old")))
    run.resume()
    since = run.pause()["since"]
    api.publish(revision("send", wait("papers", "docs"), assign("new", trail="{send.status}"), name=run.flow))
    command = ["runs", "migrate", "--flow", run.flow, "--from", 1, "--reason", "New release"]

    unmapped = stack.remote(*command)
    assert (unmapped.returncode, "the run is at wait 'hold'; map it" in unmapped.stdout) == (1, True)
    command += ["--map", "hold=papers", "--map", "pay=send"]
    assert "is movable. each -> each, hold -> papers" in stack.remote(*command, "--dry-run").stdout.replace(
        "hold -> papers, each -> each", "each -> each, hold -> papers"
    )
    assert (run.read()["flowRevision"], run.pause()["nodeId"]) == (1, "hold")
    assert "is migrated" in stack.remote(*command).stdout

    assert (run.pause()["nodeId"], run.pause()["since"], migrate(run)[0]["outcome"]) == (
        "papers",
        since,
        "unchanged",
    )
    assert api.post("starter", "/automation/signals/docs", {"runId": run.id}).data["output"]["trail"] == 200
    assert len(receiver.calls) == 1
    assert [row["action"] for row in api.get("auditor", f"{run.path}/evidence").data["receipt"]["audit"]] == [
        "migrate_run"
    ]


def test_a_failed_run_moves_to_the_mended_flow_and_keeps_its_decision_and_its_key(api, receiver):
    run, receiver.script = api.start(flow(approval(), post("pay", receiver.url + "/typo", body={}))), [404]
    run.vote()
    api.publish(flow(approval(), post("transfer", receiver.url + "/right", body={}), name=run.flow))

    assert migrate(run, mapping={"pay": "transfer"})[0]["outcome"] == "migrated"
    api.post("operator", "/operations/retry", {"runIds": [run.id], "reason": "Mended"})

    run.reaches("completed")
    assert [call.path for call in receiver.calls] == ["/typo", "/right"]
    assert len({call.headers["idempotency-key"] for call in receiver.calls}) == 1


def test_a_pending_request_stays_and_a_later_edit_repeats_no_renamed_write(stack, api, receiver):
    name, gate = stack.declare(), approval(lockRecord=False)
    run = about_record(
        stack,
        post("log", receiver.url + "/log", body={}),
        gate,
        post("pay", receiver.url + "/pay"),
        name=name,
    )
    request = run.request_path()
    nodes = [
        post("note", receiver.url + "/log", body={}),
        gate | {"id": "review"},
        post("pay", receiver.url + "/new"),
    ]
    api.publish(flow(on_record(name), *nodes, name=run.flow))

    assert migrate(run, mapping={"log": "note", "gate": "review"})[0]["outcome"] == "migrated"
    assert (run.request_path(), run.request()["flow_node_id"]) == (request, "review")
    run.edit(amount=9000)
    assert run.vote().refusal == (409, "PAYLOAD_CHANGED")
    run.vote()

    assert [(call.path, call.json) for call in receiver.calls] == [("/log", {}), ("/new", {"amount": 9000})]


def test_a_refused_run_stays_as_it_was_and_the_others_move(api):
    name = api.publish(flow(wait("first"), wait("second"), mark("old")))
    early, late = api.start(name), api.start(name)
    late.resume()
    api.publish(flow(wait("first"), approval(), wait("second"), mark("new"), name=name))

    moved, refused = migrate(early, late)

    assert (moved["outcome"], "past 'gate'" in refused["problem"]) == ("migrated", True)
    assert early.resume().data["waitingFor"][0]["kind"] == "approval"
    assert late.resume().data["output"]["trail"] == "old;"
