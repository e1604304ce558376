"""Every route, against every role. A route that is missing from the table fails the test."""

import re

from tests.rig.flows import approval, flow, wait

ALL, AUTHOR, OPERATOR, AUDITOR, ADMIN = (
    "author operator auditor outsider",
    "author",
    "operator",
    "auditor",
    "",
)
READERS, OVERSEERS = "operator auditor", "author operator auditor"
WHY, RUNS = {"reason": "Test"}, {"runIds": ["x"], "reason": "Test"}

# By operation: who may, beside admins, and a body that is valid.
ROUTES = {
    **dict.fromkeys(
        """health ready discovery list_node_types evaluate_expression receive_webhook signal trigger
        trigger_by_name resume get_screen list_flows list_flow_statuses get_flow list_requests
        get_request list_actions get_attachment upload_attachment approve reject reassign revise
        resubmit recall comment request_info remind list_delegations delegate end_delegation
        report_event list_public_keys list_notifications mark_notifications_read
        mark_all_notifications_read list_records query_records get_record create_record update_record
        delete_record""".split(),  # noqa: SIM905
        (ALL, {}),
    ),
    **dict.fromkeys(["publish_flow", "update_flow", "delete_flow"], (AUTHOR, {})),
    "apply_flows": (AUTHOR, {"flows": [{}]}),
    "toggle_flow": ("author operator", {"enabled": True}),
    **dict.fromkeys(["list_revisions", "get_revision", "list_brakes"], (OVERSEERS, {})),
    **dict.fromkeys(["list_all_runs", "get_run_of_any_flow", "list_runs", "get_run"], (READERS, {})),
    **dict.fromkeys(["attention", "pauses", "list_dispatches", "get_dispatch"], (READERS, {})),
    **dict.fromkeys(["cancel", "restore", "set_brake", "lift_brake", "metrics"], (OPERATOR, WHY)),
    **dict.fromkeys(["retry", "dismiss", "migrate"], (OPERATOR, RUNS)),
    "resolve_dispatch": (OPERATOR, WHY | {"outcome": "fail"}),
    **dict.fromkeys(["get_evidence", "export_audit"], (AUDITOR, {})),
    **dict.fromkeys(["list_connections", "save_connection", "delete_connection"], (ADMIN, {})),
    **dict.fromkeys(
        ["replace_directory", "list_users", "get_user", "save_user", "deactivate_user"], (ADMIN, {})
    ),
    **dict.fromkeys(["list_groups", "map_group", "unmap_group"], (ADMIN, {})),
    "move_seats": (ADMIN, {"from": "x", "to": "clerk", "comment": "Test"}),
}


def test_each_route_admits_exactly_its_roles(api):
    found = {}
    for path, item in api.document["paths"].items():
        for method, spec in item.items():
            url, body = re.sub(r"{\w+}", "x", path.replace("{revision}", "1")), ROUTES[spec["operationId"]][1]
            found[spec["operationId"]] = {
                role
                for role in ("admin", *ALL.split())
                if api.raw(role, method, url, json=None if method == "get" else body).status_code != 403
            }

    assert found == {name: {"admin", *roles.split()} for name, (roles, _) in ROUTES.items()}
    assert [api.raw(role, "get", "/scim/v2/Users").status_code for role in ("admin", *ALL.split())] == [
        200,
        *[403] * 4,
    ]


def test_no_role_but_admin_ends_someone_elses_pause_or_decides_for_them(api):
    run = api.start(flow(wait(), approval()))
    assert {run.resume(role).status for role in ALL.split()} == {403}
    run.resume()

    assert {run.vote(role, comment="Let it go").status for role in ALL.split()} == {403}
    assert [api.get(role, run.request_path()).status for role in ALL.split()] == [404, 200, 200, 404]
