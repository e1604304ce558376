"""Pauses, metrics, traces, logs and `doctor`."""

import json
import secrets
from contextlib import closing

import promql_parser
import pytest
import yaml
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from prometheus_client.parser import text_string_to_metric_families

from tests.rig.flows import approval, flow, post, subflow, timer, wait
from tests.rig.processes import eventually
from tests.rig.receiver import Receiver
from tests.rig.stack import ROOT


def scrape(api):
    families = text_string_to_metric_families(api.download("operator", "/metrics").text)
    return {
        (sample.name, *sample.labels.values()): sample.value
        for family in families
        for sample in family.samples
    }


def test_pauses_are_listed_oldest_first_and_never_those_of_a_finished_run(stack, api):
    name = api.publish(flow(wait(), approval("gate", "controller")))
    done, asked, *waiting = (api.start(name) for _ in range(5))
    asked.resume()
    done.cancel()

    def listed(**query):
        page = api.get("operator", "/operations/pauses", flow=name, limit=2, **query).data
        rest = listed(**query | {"cursor": page["nextCursor"]}) if page["hasMore"] else []
        return [pause["runId"] for pause in page["pauses"]] + rest

    assert listed() == [run.id for run in (*waiting, asked)]
    assert listed(waitingFor="approval") == listed(approver="controller") == [asked.id]
    assert listed(waitingSince="2020-01-01T00:00:00Z") == listed(businessKey="none") == []
    by_command = stack.remote(
        "pauses", "--flow", name, "--waiting-for", "approval", "--json", user="operator"
    )
    assert [pause["pendingApprovers"] for pause in json.loads(by_command.stdout)] == [["controller"]]


def test_metrics_tell_of_the_installation_and_the_example_alerts_use_them(new_stack, receiver):
    stack, receiver.script = new_stack().start(), [200, 500]
    api = stack.api
    parked = api.start(flow(wait()))
    api.start(flow(timer("nap", "P1D")))
    api.start(flow(post("one", receiver.url, body={}), post("two", receiver.url, body={})))
    parked.resume("outsider")
    stack.worker.kill()
    api.abandon("starter", f"{parked.path}/resume")

    eventually(lambda: scrape(api)["pausegate_inbox_lag_seconds",] > 0.3)
    found = scrape(api)

    assert found["pausegate_oldest_pause_seconds", "timer"] > found["pausegate_inbox_lag_seconds",]
    assert [found["pausegate_open_pauses", kind] for kind in ("timer", "signal")] == [1, 0]
    assert [
        found["pausegate_recent_dispatches", status] for status in ("succeeded", "unknown", "failed")
    ] == [1, 1, 0]
    assert (
        found["pausegate_refusals_total", "PERMISSION_DENIED"]
        == found["pausegate_attention", "unknown_outcome"]
        == 1
    )
    [group] = yaml.safe_load((ROOT / "examples/monitoring/alerts.yaml").read_text())["groups"]
    used = set()
    for rule in group["rules"]:
        promql_parser.walk(
            promql_parser.parse(rule["expr"]), lambda part: used.add(getattr(part, "name", None))
        )
    used.discard(None)
    assert len(used) == len(group["rules"])
    assert used <= {name for name, *_ in found}


def test_one_trace_leads_from_a_vote_to_its_write_and_each_log_line_names_the_run(new_stack, receiver):
    with closing(Receiver()) as collector:
        collector.script = [(200, {}, b"")] * 1000
        stack = new_stack(OTEL_EXPORTER_OTLP_ENDPOINT=collector.url, OTEL_BSP_SCHEDULE_DELAY=100).start()
        child = stack.api.publish(flow(post("pay", receiver.url, body={})))
        run, trace_id = stack.api.start(flow(approval(), subflow("rest", child))), secrets.token_hex(16)
        stack.api.post(
            "clerk", f"{run.request_path()}/approve", headers={"traceparent": f"00-{trace_id}-{'1' * 16}-01"}
        )

        def spans():
            batches = (
                ExportTraceServiceRequest.FromString(call.body).resource_spans
                for call in list(collector.calls)
            )
            every = [
                span
                for batch in batches
                for resource in batch
                for scope in resource.scope_spans
                for span in scope.spans
            ]
            return {span.span_id: span for span in every if span.trace_id.hex() == trace_id}

        def path_to_the_write():
            known = spans()
            span, path = next((each for each in known.values() if each.name == "dispatch"), None), []
            while span:
                path, span = [span.name, *path], known.get(span.parent_span_id)
            return path

        eventually(
            lambda: (
                path_to_the_write()[:2]
                == ["POST /api/v1/approvals/requests/{request_id}/approve", "checkpoint"]
            ),
            20,
        )

    lines = [json.loads(line) for line in stack.worker.log.read_text().splitlines()]
    said = [line["message"] for line in lines if line.get("run_id") == run.id]
    assert said == [f"A run of '{run.flow}' is {status}" for status in ("paused", "completed")]
    assert any(line["message"] == "The call at 'pay' is now 'succeeded'" and line["run_id"] for line in lines)


def test_doctor_names_what_is_wrong(new_stack):
    stack = new_stack().start()
    eventually(lambda: stack.api.get(None, "/health/ready").status == 200)
    healthy = stack.cli("doctor")
    assert (healthy.returncode, "ok       workers" in healthy.stdout) == (0, True), healthy.stdout

    stack.api.publish(flow(subflow("rest", "missing")))
    stack.api.call(
        "admin",
        "PUT",
        "/connections/erp",
        {"baseUrl": "https://erp.example", "auth": {"type": "bearer", "token": "t"}},
    )
    sick = stack.cli(
        "doctor",
        PAUSEGATE_RETENTION_DAY=1,
        PAUSEGATE_TASK_QUEUE="idle",
        PAUSEGATE_ENCRYPTION_KEYS="A" * 43 + "=",
    )

    assert sick.returncode == 1
    for words in (
        "did you mean 'PAUSEGATE_RETENTION_DAYS'",
        "None polls",
        "erp: None of",
        "the flow 'missing'",
    ):
        assert words in sick.stdout


@pytest.mark.parametrize(
    ("setting", "words"),
    [("TEMPORAL_NAMESPACE", "failed   Temporal"), ("PAUSEGATE_DATABASE_URL", "db upgrade")],
)
def test_doctor_names_a_missing_part(stack, new_database, setting, words):
    said = stack.cli("doctor", **{setting: "absent" if setting == "TEMPORAL_NAMESPACE" else new_database()})

    assert (said.returncode, words in said.stdout) == (1, True), said.stdout + said.stderr
