"""Every table. Names carry a prefix, so that they can share a database with a team's own."""

from pausegate.store.tables.approvals import approval_requests, approval_seats, audit
from pausegate.store.tables.catalog import flow_revisions, flows
from pausegate.store.tables.columns import metadata
from pausegate.store.tables.directory import memberships, tokens, users
from pausegate.store.tables.notifying import notifications, outbox, user_inbox
from pausegate.store.tables.records import objects, record_values, records
from pausegate.store.tables.running import blobs, dispatches, inbox, pauses, run_state, run_steps, runs

__all__ = [
    "approval_requests",
    "approval_seats",
    "audit",
    "blobs",
    "dispatches",
    "flow_revisions",
    "flows",
    "inbox",
    "memberships",
    "metadata",
    "notifications",
    "objects",
    "outbox",
    "pauses",
    "record_values",
    "records",
    "run_state",
    "run_steps",
    "runs",
    "tokens",
    "user_inbox",
    "users",
]
