import hmac
from decimal import Decimal

import pytest

from pausegate.dispatch.plans import make_plan
from tests.rig.flows import assign, edge, flow, mark, node, post
from tests.rig.simulation import Simulation

URL = "https://bank.test/payments"


def paying(amount=5, url=URL, **config):
    return Simulation(flow(post("pay", url, **config), mark("after"), inputs=["amount"]), {"amount": amount})


@pytest.mark.parametrize("amount", [Decimal("19.99"), 2**53 + 1, Decimal("0.1000000000000000000001")])
def test_a_body_goes_as_json_with_its_numbers_as_they_came(amount):
    request = paying(amount).at("pay").request

    assert request.body == f'{{"amount":{amount}}}'
    assert request.headers["content-type"] == "application/json"


@pytest.mark.parametrize("method", ["POST", "PUT", "PATCH", "DELETE"])
def test_every_write_carries_its_key(method):
    dispatch = paying(method=method).at("pay")

    sent = make_plan(dispatch.request, dispatch.key, None).request

    assert (sent.method, sent.headers["idempotency-key"]) == (method, dispatch.key)


def test_a_call_with_only_a_url_is_a_bare_get():
    request = Simulation(flow(node("read", "http", url=URL))).at("read").request

    assert (request.method, request.headers, request.body) == ("GET", {}, None)


def test_a_key_does_not_depend_on_the_body():
    assert paying(5).at("pay").key == paying(6).at("pay").key


def test_each_run_node_and_visit_has_a_key_of_its_own():
    edges = [edge("start", "a"), edge("start", "b"), edge("a", "b")]
    definition = flow(post("a", URL), post("b", URL), edges=edges, defaults={"amount": 5})

    runs = [Simulation(definition, run_id=run_id).answer("a") for run_id in ("run_1", "run_2")]

    assert len({dispatch.key for run in runs for dispatch in run.asked}) == 6


def test_the_signature_covers_the_bytes_that_are_sent():
    request = paying("fünf", signingSecret="shh").at("pay").request

    expected = hmac.new(b"shh", request.body.encode(), "sha256").hexdigest()
    assert request.headers["x-objectstack-signature"] == f"sha256={expected}"


@pytest.mark.parametrize("config", [{"signingSecret": "{amount}"}, {"url": "{amount}"}])
def test_nothing_is_sent_when_the_secret_or_the_url_is_empty_once_filled(config):
    run = paying("", **config)

    assert (run.ending.status, run.asked) == ("failed", [])


def test_a_value_cannot_leave_its_place_in_the_url():
    request = paying("a/b?c#d", url=URL + "/{amount}").at("pay").request

    assert request.url == f"{URL}/a%2Fb%3Fc%23d"


@pytest.mark.parametrize(
    ("on_node", "in_config", "limit"), [(None, None, 30_000), (50, 90, 50), (90, 50, 50)]
)
def test_the_shorter_time_limit_applies(on_node, in_config, limit):
    call = node("read", "http", {"timeoutMs": on_node}, url=URL, timeoutMs=in_config)

    assert Simulation(flow(call)).at("read").request.timeout_ms == limit


def test_later_nodes_read_the_answer():
    run = Simulation(
        flow(node("read", "http", url=URL), assign("keep", seen="{read.status} {read.response.id}"))
    )

    run.answer("read", status=201, response={"id": "p1"})

    assert run.state["variables"]["seen"] == "201 p1"


def test_a_failed_call_fails_the_run_at_that_node():
    run = paying().fail("pay", "HTTP 422")

    assert (run.ending.status, run.ending.error, run.trail) == ("failed", "Node 'pay' failed: HTTP 422", "")
    assert (run.steps[-1]["nodeId"], run.steps[-1]["status"]) == ("pay", "failure")


def test_a_question_mark_in_the_fragment_does_not_swallow_the_query():
    assert paying(url=f"{URL}#a?b", query={"q": 1}).at("pay").request.url == f"{URL}?q=1"


def test_a_blank_field_of_a_form_counts_as_sent():
    request = paying(body={"a": "", "b": "1"}, bodyFormat="form").at("pay").request

    assert request.sent_body == {"a": "", "b": "1"}
