import re

import pytest

from pausegate.web.intake import MAX_BODY_BYTES
from tests.rig.flows import flow, post, wait

OPEN = {"/api/v1/health", "/api/v1/health/ready", "/api/v1/discovery"}


def test_every_route_but_health_discovery_and_signed_webhooks_needs_a_token(api):
    operations = [
        (path, method, spec)
        for path, item in api.document["paths"].items()
        for method, spec in item.items()
        if "/hooks/" not in path
    ]
    assert len(operations) > 20

    for path, method, spec in operations:
        route = re.sub(r"{\w+}", "x", path).removeprefix("/api/v1")
        for headers in (
            {},
            {"authorization": "Bearer pgt_wrong"},
            {"authorization": f"Basic {api.tokens['admin']}"},
        ):
            reply = api.call(None, method.upper(), route, b"not even JSON", headers=headers)
            assert reply.status == (200 if path in OPEN else 401), path
        assert ("security" in spec) == (path not in OPEN)


def test_tokens_are_stored_hashed(stack):
    stored = repr(stack.sql("SELECT * FROM pausegate_tokens"))

    assert "starter" in stored
    assert not any(token.removeprefix("pgt_") in stored for token in stack.tokens.values())


def test_the_document_describes_a_flows_nodes(api):
    schemas = api.document["components"]["schemas"]

    assert schemas["HttpConfig"]["additionalProperties"] is False
    assert {"$ref": "#/components/schemas/Approval"} in schemas["AnyNode"]["anyOf"]
    assert "HTTPValidationError" not in schemas


@pytest.mark.parametrize(
    ("body", "field", "words"),
    [
        (b"{", "(body)", "not valid JSON"),
        (b"[]", "(body)", "object"),
        (b'{"inputs": []}', "inputs", "object"),
        (b'{"inputs": {"a": "x\\u0000"}}', "inputs.a", "NUL"),
        (b'{"inputs": {"a": NaN}}', "inputs.a", "finite"),
        (b'{"inputs": {"a": [-Infinity]}}', "inputs.a.0", "finite"),
        (b'{"inputs": {"a": "\\ud800x"}}', "inputs.a", "surrogate"),
        (b'{"inputs": {"a": 1e999999}}', "inputs.a", "digits"),
        (b'{"branchlabel": "x"}', "branchlabel", "did you mean 'branchLabel'"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_body_is_refused_with_its_cause(api, body, field, words):
    reply = api.post("starter", "/automation/any/runs/any/resume", body)

    assert reply.refusal == (400, "VALIDATION_FAILED")
    [fault] = reply.error["details"]["fields"]
    assert fault["field"] == field
    assert words in fault["message"]


def test_a_body_past_the_limit_is_refused(api):
    assert api.post("starter", "/automation/any/trigger", b" " * (MAX_BODY_BYTES + 1)).refusal == (
        413,
        "PAYLOAD_TOO_LARGE",
    )


@pytest.mark.parametrize("depth", [65, 100_000])
def test_nesting_past_the_limit_is_refused(api, depth):
    reply = api.post("starter", "/automation/any/trigger", b"[" * depth + b"]" * depth)

    assert reply.refusal == (422, "LIMIT_EXCEEDED")


def test_a_nul_in_the_path_or_query_is_the_callers_fault(api):
    assert api.get("admin", "/automation/a%00b").status == 400
    assert api.get("admin", "/approvals/requests", q="a\0").status == 400


def test_a_body_is_json_whatever_curl_calls_it_and_may_be_absent(api):
    name = api.publish(flow(inputs=["n"], outputs=["n"]))
    as_form = {"content-type": "application/x-www-form-urlencoded"}

    assert (
        api.post("starter", f"/automation/{name}/trigger", b'\xef\xbb\xbf{"n": 1}', headers=as_form).data[
            "output"
        ]["n"]
        == 1
    )
    assert api.post("starter", f"/automation/{name}/trigger").status == 200


def test_an_unknown_route_or_method_answers_in_the_envelope(api):
    assert api.get("admin", "/nowhere").refusal == (404, "RESOURCE_NOT_FOUND")
    assert api.call("admin", "PATCH", "/automation").refusal == (405, "METHOD_NOT_ALLOWED")


def test_a_flow_is_not_stored_under_another_flows_path(api):
    assert (
        api.call("admin", "PUT", "/automation/one", flow(wait())).error["details"]["fields"][0]["field"]
        == "name"
    )


def test_only_admins_see_a_flows_credentials(api):
    name = api.publish(
        flow(post("pay", "https://example.test", headers={"X-Key": "hush"}, signingSecret="hush"))
    )

    assert "hush" in str(api.get("admin", f"/automation/{name}").data)
    assert "hush" not in str(api.get("starter", f"/automation/{name}").data)
