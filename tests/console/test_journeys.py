"""What approvers, submitters and operators do, in Chromium."""

import json
import re
from decimal import Decimal

from playwright.sync_api import expect

from tests.console.showcase import EVERY_FIELD, LINES
from tests.rig.approving import about_record, gated
from tests.rig.browser import PHONE
from tests.rig.flows import approval, assign, flow, mark, node, post, screen, subflow, wait
from tests.rig.processes import eventually

REWORK = ["start gate approve:pay", "gate revise:rework resubmit:gate"]


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def with_reason(page, name):
    page.get_by_text(f"{name}…").click()
    page.locator(".ask[open]").get_by_label("Reason").fill("Looked into it")
    page.locator(".ask[open] button").click()


def test_an_approver_finds_a_request_and_approves_it_by_keyboard_on_a_phone(stack, visit, receiver):
    outputs = [{"key": "limit", "type": "number", "required": True}]
    gate = approval("gate", "position:finance", binds=["pay"], decisionOutputs=outputs)
    fields = {"name": "Desks for the annex", "amount": Decimal("4198.805"), "currency": "EUR", "lines": LINES}
    run = about_record(stack, gate, post("pay", receiver.url), fields=fields)
    path, page = run.request_path(), visit("clerk", viewport=PHONE)
    too_late = visit("controller", path)
    page.get_by_label("Search requests").fill("4,198.805")
    page.keyboard.press("Enter")
    page.get_by_role("link", name="Desks for the annex").press("Enter")

    for shown in ("4,198.805 EUR", "958.80 EUR", '"amount": 4198.805', f"POST {receiver.url}"):
        expect(page.locator("main")).to_contain_text(shown)
    page.get_by_label("Limit").fill("1,5")
    page.keyboard.press("Enter")  # must not approve
    page.get_by_label("Comment (optional)").fill("Fine")
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.get_by_label("Limit")).to_have_accessible_description(re.compile("must be a number"))
    expect(page.get_by_label("Limit")).to_be_focused()
    page.get_by_label("Limit").fill("1.50")
    press(page, "Approve")

    expect(page.locator("#outcome")).to_contain_text("Approved by Clerk")
    vote = run.api.get("admin", f"{path}/actions").data[-1]
    assert (vote["comment"], vote["outputs"], len(receiver.calls)) == ("Fine", {"limit": Decimal("1.50")}, 1)
    press(too_late, "Reject")
    expect(too_late.locator("main")).to_contain_text(
        re.compile("nothing was recorded.*Approved.*by Clerk", re.S)
    )
    expect(too_late.locator("main")).not_to_contain_text("4,198")
    page.goto("?tray=decided&q=annex")
    expect(page.get_by_role("link", name="Desks for the annex")).to_be_visible()


def test_a_request_is_sent_back_corrected_and_resubmitted(stack, visit, receiver):
    nodes = [approval(), node("rework", "approval_revise"), post("pay", receiver.url)]
    run = about_record(
        stack, *nodes, paths=REWORK, fields={"amount": 4200, "note": " as it is\r\n", "urgent": False}
    )
    path = run.request_path()
    clerk = visit("clerk", path)
    clerk.get_by_label("Comment (optional)").fill("Too much")
    press(clerk, "Send back")
    expect(clerk.locator("#status")).to_have_text("Sent back")

    starter = visit("starter")
    starter.locator(f"a[href$='{path.rpartition('/')[2]}']").click()
    starter.get_by_role("link", name="Edit the record").click()
    starter.get_by_label("Amount").fill("3900")
    press(starter, "Save")
    press(starter, "Resubmit")
    expect(starter.get_by_role("status")).to_contain_text("resubmitted")

    clerk.reload()
    clerk.get_by_role("link", name="See the next round").click()
    expect(clerk.locator(".changed dd")).to_have_text(["was 4,200.00 is now 3,900.00"])
    press(clerk, "Approve")
    expect(clerk.locator("#status")).to_have_text("Approved")
    assert [call.json for call in receiver.calls] == [{"amount": 3900}]


def test_a_vote_counts_only_for_what_was_on_screen(stack, visit, receiver):
    run = about_record(stack, approval(lockRecord=False), post("pay", receiver.url))
    page = visit("clerk", run.request_path())
    page.locator("[name=hash]").evaluate("input => input.value = 'of another snapshot'")
    press(page, "Approve")
    expect(page.get_by_role("alert")).to_contain_text("snapshot")
    run.edit(amount=9000)

    press(page, "Approve")

    expect(page.get_by_role("status")).to_contain_text("Your vote was not counted")
    expect(page.locator(".changed ins")).to_contain_text("9,000.00")
    assert receiver.calls == []
    press(page, "Approve")
    expect(page.locator("#status")).to_have_text("Approved")
    assert [call.json for call in receiver.calls] == [{"amount": 9000}]


def test_the_other_verbs_and_an_override(api, visit):
    run, withdrawn = api.start(gated("root")), api.start(gated())
    path = run.request_path()
    root, starter = visit("root", path), visit("starter", path)

    def use(page, name, button, **filled):
        form = page.locator("details", has_text=name)
        form.locator("summary").click()
        for field, text in filled.items():
            form.locator(f"[name={field}]").fill(text)
        if button == "Upload":
            form.locator("[type=file]").set_input_files(
                {"name": "scan.html", "mimeType": "text/html", "buffer": b"<b>\xff"}
            )
        press(page, button)
        expect(page.get_by_role("status")).to_be_visible()

    use(root, "Ask the submitter", "Send the question", comment="What for?")
    use(starter, "Add a comment", "Add the comment", comment="Desks")
    use(starter, "Attach a file", "Upload")
    use(starter, "Remind the approvers", "Send the reminder")
    with starter.expect_download() as download:
        starter.get_by_role("link", name="scan.html").click()
    assert download.value.path().read_bytes() == b"<b>\xff"
    stale = root.context.new_page()
    stale.goto(root.url)
    use(root, "Hand it to someone else", "Hand it on", to="clerk")
    stale.get_by_label("Comment (optional)").fill("Meant as a plain vote")
    press(stale, "Approve")
    expect(stale.get_by_role("alert")).to_contain_text("Who is asked has changed")

    root.locator(".override").get_by_label("Why do you override them?").fill("Clerk is away")
    press(root, "Override and reject")
    expect(root.locator("#outcome")).to_contain_text("as an override")
    actions = [action["action"] for action in api.get("admin", f"{path}/actions").data]
    assert actions == ["submit", "request_info", "comment", "attach", "remind", "reassign", "reject"]
    starter.goto(withdrawn.request_path().replace("/requests", ""))
    use(starter, "Withdraw the request", "Withdraw it")
    assert withdrawn.read()["output"]["trail"] == "no;"


def test_the_inbox_puts_overdue_requests_first_and_then_the_oldest(api, visit):
    label, late = f"Order {id(api)}", {"escalation": {"timeoutHours": 0.0001}}
    runs = [
        api.start(gated("controller", **rules) | {"label": f"{label} {number}"})
        for number, rules in enumerate(({}, {}, late))
    ]
    eventually(lambda: runs[2].request()["is_overdue"])

    page = visit("controller", f"?q={label}")

    expect(page.locator(".rows strong")).to_have_text([f"{label} {number}" for number in (2, 0, 1)])


def test_a_wizard_with_every_field_type(stack, api, visit):
    object_name, names = stack.declare(fields=["name", "staff"]), [field["name"] for field in EVERY_FIELD]
    first = screen(
        "who",
        {"name": "abroad", "type": "boolean"},
        {"name": "vat", "label": "VAT number", "required": True, "visibleWhen": "abroad == true"},
        {"name": "staff", "type": "number", "min": 1},
        title="Step one",
    )
    last = node(
        "save",
        "screen",
        objectName=object_name,
        defaults={"name": "{text}"},
        idVariable="made",
        title="Step three",
    )
    name = api.publish(
        flow(
            first,
            screen("all", *EVERY_FIELD, title="Step two"),
            last,
            inputs=["size"],
            outputs=[*names, "vat", "made", "size"],
        )
    )
    page = visit("starter", f"/flows/{name}")
    page.get_by_role("link", name="Start a run").click()
    page.get_by_label("Size").fill("007")
    press(page, "Start")

    expect(page.get_by_label("VAT number")).to_be_hidden()
    page.get_by_label("Abroad").check()
    expect(page.get_by_label("VAT number")).to_be_visible()
    page.get_by_label("Staff").fill("0")
    press(page, "Continue")
    expect(page.get_by_label("VAT number")).to_have_accessible_description(re.compile("is required"))
    expect(page.get_by_label("Staff")).to_have_accessible_description(re.compile("at least 1"))
    page.get_by_label("VAT number").fill("Typed, and then hidden")
    page.get_by_label("Abroad").uncheck()
    page.get_by_label("Staff").fill("3")
    press(page, "Continue")

    expect(page.get_by_role("heading")).to_have_text("Step two")
    page.goto("")  # it waits in the inbox
    page.get_by_role("link", name="Step two").click()
    texts = {
        "text": "Zoë",
        "textarea": "two\nlines",
        "password": " hush ",
        "phone": "+49 30 1",
        "lookup": "r1",
        "email": "a@b.example",
    }
    texts |= {"url": "https://b.example", "date": "2027-01-31", "time": "14:30"}
    numbers = {"number": "9007199254740993", "currency": "19.99", "percent": ".5"}
    for field, text in (texts | numbers | {"datetime": "2027-07-01T09:00"}).items():
        page.locator(f"[name='value.{field}']").fill(text)
    page.get_by_label("Boolean").check()
    page.get_by_label("Select", exact=True).select_option(label="Large")
    for group, choice in (("Radio", "Small"), ("Multiselect", "Small"), ("Multiselect", "Large")):
        page.get_by_role("group", name=group).get_by_label(choice).check()
    press(page, "Continue")
    page.get_by_label("Staff").fill("3")
    page.get_by_label("Kind of value").select_option("number")
    press(page, "Continue")

    expect(page.get_by_role("heading")).to_contain_text("Done")
    [run], [record] = api.runs(name), api.records(object_name)
    chosen = {"boolean": True, "checkbox": False, "select": 2, "radio": 1, "multiselect": [1, 2]}
    others = {"datetime": "2027-07-01T09:00:00+02:00", "made": record["id"], "size": "007", "trail": ""}
    assert run["output"] == texts | {key: Decimal(text) for key, text in numbers.items()} | chosen | others
    assert (record["name"], record["staff"]) == ("Zoë", 3)


def test_an_operator_resolves_an_unknown_outcome_and_retries_a_failure(api, visit, receiver):
    receiver.script = ["drop", 422]
    run = api.start(
        flow(approval(), post("pay", receiver.url, body={}), post("book", receiver.url, body={}), mark("end"))
    )
    run.vote()
    page = visit("admin", "/attention")
    page.get_by_role("link", name=run.flow.replace("_", " ")).click()
    page.get_by_label("It happened. Go on").check()
    page.get_by_label("Reason").fill("On the statement")
    press(page, "Resolve")
    expect(page.get_by_role("alert")).to_contain_text("downstream id")
    page.get_by_label("Its id at the receiver").fill("pay-7")
    press(page, "Resolve")

    expect(page.locator("#status")).to_have_text("Failed")
    expect(page.locator(".node.failed")).to_have_attribute("data-node", "book")
    expect(page.locator(".arrow.taken")).to_have_count(3)
    with_reason(page, "Retry")
    expect(page.locator("#status")).to_have_text("Completed")
    with page.expect_download() as download:
        page.get_by_role("link", name="Receipt").click()
    calls = json.loads(download.value.path().read_text())["receipt"]["dispatches"]
    assert ([call["attempts"] for call in calls], calls[0]["downstreamId"], len(receiver.calls)) == (
        [1, 2],
        "pay-7",
        3,
    )


def test_a_run_updates_by_itself_and_a_flow_can_be_stopped(api, visit, receiver):
    run = api.start(flow(wait("first"), wait("second"), post("pay", receiver.url, body={})))
    api.publish(flow(assign("other", n=1), name=run.flow))
    page = visit("operator", f"/runs?flow={run.flow}&kind=signal")
    page.locator(".rows a").click()
    expect(page.locator(".node.parked")).to_have_attribute("data-node", "first")
    run.resume()
    expect(page.locator(".node.parked")).to_have_attribute("data-node", "second")

    page.get_by_role("link", name="revision 1").click()
    expect(page.locator("[data-node=second]")).to_contain_text("1 parked")
    page.get_by_role("link", name="What changed").click()
    expect(page.locator(".added", has_text='"other"').first).to_be_visible()
    expect(page.locator("main")).not_to_contain_text(receiver.url)
    page.goto(f"flows/{run.flow}")
    press(page, "Switch off")
    with_reason(page, "Stop its writes")
    expect(page.get_by_text("Writes are stopped")).to_be_visible()
    assert (api.trigger(run.flow).status, run.resume().data["waitingFor"][0]["kind"]) == (409, "held")
    page.goto(f"runs/{run.id}")
    with_reason(page, "Cancel the run")
    expect(page.locator("#status")).to_have_text("Cancelled")
    page.goto(f"flows/{run.flow}")
    press(page, "Let them go")
    expect(page.get_by_text("Writes are stopped")).to_have_count(0)
    assert receiver.calls == []


def test_a_cleared_field_is_cleared_and_an_untouched_one_stays_exact_in_a_childs_form(api, visit):
    fields = [
        {"name": "iban", "defaultValue": "{iban}"},
        {"name": "due", "type": "datetime", "defaultValue": "2027-10-31T01:30:45Z"},
    ]
    child = api.publish(
        flow(
            screen("ask", *fields, title=(title := f"Inner {id(api)}")),
            defaults={"iban": "DE-OLD"},
            outputs=["iban", "due"],
        )
    )
    api.start(flow(subflow("call", child), screen("outer", waitForInput=True)))
    page = visit("starter")
    page.get_by_role("link", name=title).click()

    page.get_by_label("IBAN").fill("")
    press(page, "Continue")

    expect(page.get_by_role("heading")).to_have_text("Outer")
    assert api.runs(child)[0]["output"] == {"iban": None, "due": "2027-10-31T01:30:45Z", "trail": ""}


def test_a_starter_is_not_shown_an_output_that_someone_elses_vote_led_to(api, visit):
    run = api.start(flow(approval(), assign("score", risk="Confidential"), outputs=["risk"]))
    run.vote()

    page = visit("starter", f"/forms/{run.id}?done=approve")

    expect(page.get_by_role("heading")).to_contain_text("Done")
    expect(page.locator("main")).not_to_contain_text(re.compile("Confidential|recorded"))
