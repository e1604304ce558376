"""Every table. Names carry a prefix, so that they can share a database with a team's own."""

from pausegate.store.tables.approvals import (
    approval_requests,
    approval_seats,
    attachments,
    delegations,
    own_writes,
)
from pausegate.store.tables.auditing import audit, audit_heads, public_keys, receipts
from pausegate.store.tables.catalog import flow_revisions, flows
from pausegate.store.tables.columns import metadata
from pausegate.store.tables.directory import (
    group_members,
    group_places,
    installation,
    memberships,
    scim_groups,
    sessions,
    tokens,
    users,
)
from pausegate.store.tables.dispatching import brakes, connections, dispatches, usage
from pausegate.store.tables.notifying import notifications, outbox, user_inbox
from pausegate.store.tables.records import objects, record_copies, record_events, record_values, records
from pausegate.store.tables.running import (
    blobs,
    dismissals,
    findings,
    inbox,
    pauses,
    run_state,
    run_steps,
    runs,
)

__all__ = [
    "approval_requests",
    "approval_seats",
    "attachments",
    "audit",
    "audit_heads",
    "blobs",
    "brakes",
    "connections",
    "delegations",
    "dismissals",
    "dispatches",
    "findings",
    "flow_revisions",
    "flows",
    "group_members",
    "group_places",
    "inbox",
    "installation",
    "memberships",
    "metadata",
    "notifications",
    "objects",
    "outbox",
    "own_writes",
    "pauses",
    "public_keys",
    "receipts",
    "record_copies",
    "record_events",
    "record_values",
    "records",
    "run_state",
    "run_steps",
    "runs",
    "scim_groups",
    "sessions",
    "tokens",
    "usage",
    "user_inbox",
    "users",
]
