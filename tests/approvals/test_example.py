from datetime import datetime, timedelta

from pausegate.cli.documents import read_document
from pausegate.cli.files import read_model
from pausegate.directory.roster import Roster
from pausegate.directory.tokens import create_token
from pausegate.records.declarations import Declarations, apply_declarations
from pausegate.store.tables import approval_requests
from tests.rig.stack import ROOT

EXAMPLE = ROOT / "examples" / "supplier_onboarding"


def test_a_supplier_is_sent_back_corrected_escalated_and_created_once(new_stack, receiver):
    stack = new_stack().start()
    api, roster = stack.api, read_model(EXAMPLE / "directory.json", Roster)
    stack.set_users(roster.as_json()["users"])
    stack.tokens |= {person.id: stack.administer(create_token, person.id) for person in roster.users}
    stack.administer(apply_declarations, read_model(EXAMPLE / "objects.yaml", Declarations))
    definition = read_document(EXAMPLE / "flows" / "supplier_onboarding.yaml").value
    definition["variables"][0]["defaultValue"] = receiver.url
    api.publish(definition)
    supplier = api.add("supplier", "buyer", name="Acme", credit_limit=6900)
    path, run = f"/data/supplier/{supplier}", api.paused_run("supplier_onboarding")

    api.post(
        "buyer",
        "/automation/signals/supplier_docs_received",
        {"businessKey": supplier, "inputs": {"iban": "X"}},
    )
    assert api.call("buyer", "PATCH", path, {"credit_limit": 1}).refusal == (409, "RECORD_LOCKED")
    returned = run.request_path()
    run.vote("controller", "revise", comment="Too high")
    api.call("buyer", "PATCH", path, {"credit_limit": 4200})
    api.post("buyer", f"{returned}/resubmit")

    request = run.request()
    opened = datetime.fromisoformat(request["created_at"])
    assert abs(datetime.fromisoformat(request["sla_due_at"]) - opened - timedelta(hours=48)) < timedelta(
        seconds=1
    )
    stack.transact(lambda sql: sql.execute(approval_requests.update().values(escalate_at=opened)))
    assert run.vote("controller").status == 403
    assert api.inbox("buyer", request["id"]) == ["approval.escalated"]
    run.vote("supervisor")

    assert [call.json for call in receiver.calls] == [{"name": "Acme", "iban": "X", "creditLimit": 4200}]
    record = api.get("buyer", path).body["record"]
    assert (record["approval_status"], record["erp_id"][:5]) == ("approved", "made-")
