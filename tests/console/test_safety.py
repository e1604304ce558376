"""Signing in, what outsiders and other sites get, and that users' text stays text."""

import re
from contextlib import closing
from datetime import timedelta

import pytest
from playwright.sync_api import expect

from pausegate.console.site import ROUTERS
from pausegate.directory.sessions import create_link
from tests.console import showcase
from tests.rig.approving import edges_of, gated
from tests.rig.browser import link_for
from tests.rig.flows import approval, flow, post, screen
from tests.rig.issuer import CLIENT_ID, CLIENT_SECRET, Issuer
from tests.rig.ports import free_port
from tests.rig.stack import ROOT, USERS

MARKUP = "\"'></textarea></title><img src=x onerror=alert(1)><b id=planted>{{7*7}}"


def test_a_link_works_once_and_leads_to_the_page_that_was_asked_for(stack, api, visit):
    run = api.start(gated())
    link = stack.cli("link", "clerk", PAUSEGATE_PUBLIC_URL=api.url).stdout.strip()
    page, second = visit(None, run.request_path()), visit(None, link)
    expect(page.get_by_role("heading")).to_have_text("Sign in")

    page.goto(link)
    page.get_by_role("button", name="Continue as Clerk").click()

    expect(page.get_by_role("button", name="Approve")).to_be_visible()
    [cookie] = page.context.cookies()
    assert (cookie["httpOnly"], cookie["sameSite"]) == (True, "Lax")
    assert cookie["value"] not in repr(stack.sql("SELECT * FROM pausegate_sessions"))
    second.get_by_role("button").click()
    expect(second.get_by_role("alert")).to_contain_text("has been used")
    second.goto(f"sign-in/link/{stack.administer(create_link, 'clerk', timedelta(0))}")
    expect(second.get_by_role("alert")).to_contain_text("too old")
    second.goto("sign-in?then=//elsewhere.example")
    second.goto(link_for(stack, "clerk"))
    second.get_by_role("button").click()
    expect(second).to_have_url(api.url + "/")

    page.get_by_role("button", name="Sign out").click()
    page.context.add_cookies([cookie])
    page.goto("")
    expect(page.get_by_role("heading")).to_have_text("Sign in")


def test_single_sign_on(new_stack, visit):
    with closing(Issuer()) as issuer:
        port = free_port()
        client = {"PAUSEGATE_OIDC_CLIENT_ID": CLIENT_ID, "PAUSEGATE_OIDC_CLIENT_SECRET": CLIENT_SECRET}
        stack = new_stack(**issuer.settings, **client, PAUSEGATE_PUBLIC_URL=f"http://127.0.0.1:{port}")
        stack.api = stack.new_api(port).start().client
        stack.api.call("admin", "PUT", "/directory/groups/Ops", {"roles": ["operator"]})
        page = visit(None, "/runs?status=failed", on=stack)

        def sign_in(**claims):
            issuer.visitor = {"sub": "idp-1", "name": "On call", **claims}
            page.get_by_role("link", name="Continue with single sign-on").click()

        sign_in()
        expect(page.get_by_role("alert")).to_contain_text("not in the directory")
        sign_in(groups=["Ops"], nonce="of another sign-in")
        expect(page.get_by_role("alert")).to_contain_text("another sign-in")
        sign_in(groups=["Ops"])
        expect(page).to_have_url(re.compile(r"/runs\?status=failed$"))
        expect(page.get_by_role("banner")).to_contain_text("On call")
        assert visit(None, on=stack).request.get("sign-in/callback?code=1&state=2").status == 401

        stack.api.call("admin", "DELETE", "/directory/users/idp-1")
        page.reload()
        expect(page.get_by_role("heading")).to_have_text("Sign in")


def test_no_route_serves_a_stranger_an_outsider_or_another_sites_form(api, visit, receiver):
    receiver.script = [500]
    nodes = [
        approval(),
        screen("ask", {"name": "n"}, title="Confidential"),
        post("pay", receiver.url, body={"a": "Confidential"}),
    ]
    run = api.start(
        flow(*nodes, edges=edges_of("start gate", "start ask", "start pay"), inputs=["note"]),
        {"note": "Confidential"},
    )
    waits = {pause["kind"]: pause for pause in run.reaches("paused")["waitingFor"]}
    ids = {
        "run_id": run.id,
        "name": run.flow,
        "request_id": waits["approval"]["requestId"],
        "file_id": "x",
        "verb": "cancel",
    }
    ids["dispatch_id"] = waits["unknown_outcome"]["dispatchId"]
    stranger, outsider, admin = visit(None), visit("outsider"), visit("admin")
    form = {
        "reason": "Because",
        "comment": "Because",
        "outcome": "fail",
        "target": "all",
        "on": "true",
        "pause": waits["screen"]["pauseId"],
    }
    form["csrf"] = outsider.locator("[name=csrf]").input_value()
    everyones = ("/", "/flows", "/flows/{name}", "/flows/{name}/start", "/sign-out")

    routes = [route for router in ROUTERS for route in router.routes if not route.path.startswith("/sign-in")]
    assert len(routes) > 20
    for route in routes:
        [method], path = (
            route.methods,
            route.path.replace("{request_id}/{name}", "{request_id}/approve").format(**ids),
        )
        options = {
            "method": method,
            "max_redirects": 0,
            "params": {"old": 1, "new": 1},
            "form": form if method == "POST" else None,
        }
        assert stranger.request.fetch(path, **options).headers["location"].startswith("/sign-in"), path
        if method == "POST":
            assert admin.request.fetch(path, **options).status == 403, path
        if route.path not in everyones:
            reply = outsider.request.fetch(path, **options)
            assert (reply.status in (403, 404), "Confidential" in reply.text()) == (True, False), path
            assert "default-src 'none'" in reply.headers["content-security-policy"]

    assert len(run.read()["waitingFor"]) == 3
    assert admin.request.get("/api/v1/notifications").status == 401


def test_markup_in_any_text_stays_text(new_stack, visit, receiver):
    stack, receiver.script = new_stack().start(), [500]
    stack.set_users([user | {"name": MARKUP} for user in USERS])
    api, plain = stack.api, MARKUP.replace("{", "").replace("}", "")
    field = {
        "name": "pick",
        "label": MARKUP,
        "type": "radio",
        "options": [{"value": MARKUP, "label": MARKUP}],
    }
    nodes = [
        approval(plain, decisionOutputs=[{"key": "why", "label": MARKUP}]) | {"label": MARKUP},
        screen(
            "ask",
            field,
            {"name": "more", "type": "textarea", "defaultValue": "{name}", "placeholder": MARKUP},
            title="{name}",
        ),
        post("pay", receiver.url, body={"name": "{name}"}),
    ]
    edges = [
        *edges_of("start ask", "start pay"),
        {"id": "e", "source": "start", "target": plain, "label": MARKUP},
    ]
    definition = flow(*nodes, edges=edges, inputs=["name", "rows"], label=MARKUP, description=MARKUP)
    api.publish(definition | {"description": "First"})
    params = {"name": MARKUP, "rows": [{MARKUP: "DE89\u202e00\u200f40"}]}
    started = api.post(
        "starter", f"/automation/{api.publish(definition)}/trigger", {"params": params, "businessKey": MARKUP}
    ).data
    waits = {pause["kind"]: pause for pause in started["waitingFor"]}
    request = f"/approvals/{waits['approval']['requestId']}"
    api.post("clerk", request.replace("/approvals", "/approvals/requests") + "/comment", {"comment": MARKUP})
    api.post(
        "clerk", request.replace("/approvals", "/approvals/requests") + "/attachments", b"1", name=MARKUP
    )
    api.call("admin", "PUT", "/brakes/all", {"reason": MARKUP})
    flow_path, page = f"/flows/{definition['name']}", visit("admin", on=stack)

    runs = [
        "/runs",
        f"/runs/{started['runId']}",
        f"/forms/{started['runId']}",
        f"/dispatches/{waits['unknown_outcome']['dispatchId']}",
    ]
    for path in (
        *runs,
        "/flows",
        flow_path,
        f"{flow_path}/start",
        f"{flow_path}/diff?old=1&new=2",
        f"/?q={MARKUP}",
        request,
    ):
        assert page.goto(path).status == 200
        assert page.locator("#planted, main img").count() == 0, path
        assert "<b id=planted>{{7*7}}" in page.locator("body").inner_text()
    expect(page.locator(".lines td")).to_have_text("DE89[U+202E]00[U+200F]40")
    assert page.goto("/runs/<b id=planted>").status == 404
    assert page.locator("#planted").count() == 0


def test_times_are_in_the_readers_zone(api, visit):
    run = api.start(gated(), {"amount": {"due": "2027-01-31T23:30:00Z"}})

    page = visit("clerk", run.request_path(), timezone_id="Asia/Tokyo")

    expect(page.locator(".facts time")).to_have_text("1 Feb 2027, 08:30")


def test_every_page_fits_a_phone_and_axe_finds_nothing_serious(new_stack, browser, receiver):
    axe = ROOT / "tests/node/node_modules/axe-core/axe.min.js"
    if not axe.exists():
        pytest.skip("needs `npm ci --prefix tests/node`")
    stack, script, found = new_stack().start(), axe.read_text(), {}

    for name, page in showcase.visit_all(browser, stack, showcase.fill(stack, receiver)):
        page.evaluate("document.querySelectorAll('details.more').forEach(each => each.open = true)")
        violations = page.evaluate(
            f"{script}; axe.run({{resultTypes: ['violations']}}).then(results => results.violations)"
        )
        found[name] = [
            (each["id"], each["nodes"][0]["html"])
            for each in violations
            if each["impact"] in ("serious", "critical")
        ]
        found[name] += page.troubles + page.evaluate(
            "document.documentElement.scrollWidth > innerWidth ? ['too wide'] : []"
        )

    assert len(found) > 40
    assert {name: faults for name, faults in found.items() if faults} == {}
