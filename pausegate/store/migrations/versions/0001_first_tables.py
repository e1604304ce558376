"""The first tables."""

from uuid import uuid4

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "pausegate_approval_requests",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("pause_id", sa.Text(), nullable=False),
        sa.Column("run_id", sa.Text(), nullable=False),
        sa.Column("root_id", sa.Text(), nullable=False),
        sa.Column("flow_name", sa.Text(), nullable=False),
        sa.Column("flow_label", sa.Text(), nullable=False),
        sa.Column("node_id", sa.Text(), nullable=False),
        sa.Column("node_label", sa.Text(), nullable=False),
        sa.Column("region", sa.Text(), nullable=False),
        sa.Column("config", sa.Text(), nullable=False),
        sa.Column("can_revise", sa.Boolean(), nullable=False),
        sa.Column("submitter_id", sa.Text(), nullable=True),
        sa.Column("barred", sa.Text(), nullable=False),
        sa.Column("distinct_from", sa.Text(), nullable=False),
        sa.Column("object_name", sa.Text(), nullable=True),
        sa.Column("record_id", sa.Text(), nullable=True),
        sa.Column("lock_record", sa.Boolean(), nullable=False),
        sa.Column("watched", sa.Text(), nullable=True),
        sa.Column("record_revision", sa.Integer(), nullable=False),
        sa.Column("round", sa.Integer(), nullable=False),
        sa.Column("revisions", sa.Integer(), nullable=False),
        sa.Column("previous_id", sa.Text(), nullable=True),
        sa.Column("changes", sa.Text(), nullable=True),
        sa.Column("payload", sa.Text(), nullable=False),
        sa.Column("payload_hash", sa.Text(), nullable=False),
        sa.Column("outputs", sa.Text(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("clock_from", sa.DateTime(timezone=True), nullable=False),
        sa.Column("escalate_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("remind_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("expires_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("completed_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("needs_admin", sa.Boolean(), nullable=False),
        sa.Column("is_overdue", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pausegate_approval_requests_pk")),
    )
    op.create_index(
        op.f("pausegate_approval_requests_by_object_name_id"),
        "pausegate_approval_requests",
        ["object_name", "id"],
        unique=False,
    )
    op.create_index(
        op.f("pausegate_approval_requests_by_pause_id_status"),
        "pausegate_approval_requests",
        ["pause_id", "status"],
        unique=False,
    )
    op.create_index(
        op.f("pausegate_approval_requests_by_previous_id"),
        "pausegate_approval_requests",
        ["previous_id"],
        unique=False,
    )
    op.create_index(
        "pausegate_approval_requests_by_record",
        "pausegate_approval_requests",
        ["record_id", "object_name", "status"],
        unique=False,
    )
    op.create_index(
        op.f("pausegate_approval_requests_by_root_id"),
        "pausegate_approval_requests",
        ["root_id"],
        unique=False,
    )
    op.create_index(
        op.f("pausegate_approval_requests_by_status_id"),
        "pausegate_approval_requests",
        ["status", "id"],
        unique=False,
    )
    op.create_index(
        op.f("pausegate_approval_requests_by_submitter_id_id"),
        "pausegate_approval_requests",
        ["submitter_id", "id"],
        unique=False,
    )
    op.create_index(
        "pausegate_approval_requests_edited",
        "pausegate_approval_requests",
        ["root_id"],
        unique=False,
        postgresql_where=sa.text("record_revision > 0"),
        sqlite_where=sa.text("record_revision > 0"),
    )
    op.create_index(
        "pausegate_approval_requests_one_pending",
        "pausegate_approval_requests",
        ["pause_id"],
        unique=True,
        postgresql_where=sa.text("status = 'pending'"),
        sqlite_where=sa.text("status = 'pending'"),
    )
    op.create_index(
        "pausegate_approval_requests_overdue",
        "pausegate_approval_requests",
        ["status", "id"],
        unique=False,
        postgresql_where=sa.text("is_overdue"),
        sqlite_where=sa.text("is_overdue"),
    )
    op.create_index(
        "pausegate_approval_requests_rounds",
        "pausegate_approval_requests",
        ["run_id", "node_id", "region", "round"],
        unique=False,
    )
    op.create_index(
        "pausegate_approval_requests_stuck",
        "pausegate_approval_requests",
        ["status"],
        unique=False,
        postgresql_where=sa.text("needs_admin"),
        sqlite_where=sa.text("needs_admin"),
    )
    op.create_table(
        "pausegate_attachments",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("request_id", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("size", sa.Integer(), nullable=False),
        sa.Column("sha256", sa.Text(), nullable=False),
        sa.Column("uploaded_by", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("content", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pausegate_attachments_pk")),
    )
    op.create_index(
        op.f("pausegate_attachments_by_request_id"), "pausegate_attachments", ["request_id"], unique=False
    )
    op.create_table(
        "pausegate_audit",
        sa.Column("chain", sa.Text(), nullable=False),
        sa.Column("number", sa.BigInteger(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("action", sa.Text(), nullable=False),
        sa.Column("actor_id", sa.Text(), nullable=True),
        sa.Column("run_id", sa.Text(), nullable=True),
        sa.Column("request_id", sa.Text(), nullable=True),
        sa.Column("comment", sa.Text(), nullable=True),
        sa.Column("detail", sa.Text(), nullable=False),
        sa.Column("previous_hash", sa.Text(), nullable=False),
        sa.Column("hash", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("chain", "number", name=op.f("pausegate_audit_pk")),
    )
    op.create_index(
        op.f("pausegate_audit_by_actor_id_request_id"),
        "pausegate_audit",
        ["actor_id", "request_id"],
        unique=False,
    )
    op.create_index(
        op.f("pausegate_audit_by_created_at_chain_number"),
        "pausegate_audit",
        ["created_at", "chain", "number"],
        unique=False,
    )
    op.create_index(
        op.f("pausegate_audit_by_request_id_number"),
        "pausegate_audit",
        ["request_id", "number"],
        unique=False,
    )
    op.create_index(
        "pausegate_audit_one_escalation",
        "pausegate_audit",
        ["request_id"],
        unique=True,
        postgresql_where=sa.text("action = 'escalate'"),
        sqlite_where=sa.text("action = 'escalate'"),
    )
    op.create_table(
        "pausegate_audit_heads",
        sa.Column("chain", sa.Text(), nullable=False),
        sa.Column("number", sa.BigInteger(), nullable=False),
        sa.Column("hash", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("chain", name=op.f("pausegate_audit_heads_pk")),
    )
    op.create_table(
        "pausegate_blobs",
        sa.Column("run_id", sa.Text(), nullable=False),
        sa.Column("sha256", sa.Text(), nullable=False),
        sa.Column("content", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("run_id", "sha256", name=op.f("pausegate_blobs_pk")),
    )
    op.create_table(
        "pausegate_brakes",
        sa.Column("target", sa.Text(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("set_by", sa.Text(), nullable=False),
        sa.Column("set_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("target", name=op.f("pausegate_brakes_pk")),
    )
    op.create_table(
        "pausegate_connections",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("definition", sa.Text(), nullable=False),
        sa.Column("secrets", sa.Text(), nullable=True),
        sa.Column("tokens", sa.Text(), nullable=True),
        sa.Column("renewing_until", sa.DateTime(timezone=True), nullable=True),
        sa.PrimaryKeyConstraint("name", name=op.f("pausegate_connections_pk")),
    )
    op.create_table(
        "pausegate_delegations",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("from_id", sa.Text(), nullable=False),
        sa.Column("to_id", sa.Text(), nullable=False),
        sa.Column("starts_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("ends_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("reason", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("id", name=op.f("pausegate_delegations_pk")),
    )
    op.create_index(
        op.f("pausegate_delegations_by_from_id"), "pausegate_delegations", ["from_id"], unique=False
    )
    op.create_index(op.f("pausegate_delegations_by_to_id"), "pausegate_delegations", ["to_id"], unique=False)
    op.create_table(
        "pausegate_flow_revisions",
        sa.Column("flow_name", sa.Text(), nullable=False),
        sa.Column("revision", sa.Integer(), nullable=False),
        sa.Column("definition", sa.Text(), nullable=False),
        sa.Column("published_by", sa.Text(), nullable=False),
        sa.Column("published_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("flow_name", "revision", name=op.f("pausegate_flow_revisions_pk")),
    )
    op.create_index(
        op.f("pausegate_flow_revisions_by_published_at"),
        "pausegate_flow_revisions",
        ["published_at"],
        unique=False,
    )
    op.create_table(
        "pausegate_flows",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("revision", sa.Integer(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("enabled", sa.Boolean(), nullable=False),
        sa.Column("deleted", sa.Boolean(), nullable=False),
        sa.Column("trigger_object", sa.Text(), nullable=True),
        sa.Column("starts_by_itself", sa.Boolean(), nullable=False),
        sa.Column("fired_through", sa.DateTime(timezone=True), nullable=True),
        sa.PrimaryKeyConstraint("name", name=op.f("pausegate_flows_pk")),
    )
    op.create_index(
        op.f("pausegate_flows_by_trigger_object"), "pausegate_flows", ["trigger_object"], unique=False
    )
    op.create_table(
        "pausegate_group_places",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("places", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("name", name=op.f("pausegate_group_places_pk")),
    )
    op.create_table(
        "pausegate_installation",
        sa.Column("id", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pausegate_installation_pk")),
    )
    op.create_table(
        "pausegate_notifications",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("recipients", sa.Text(), nullable=False),
        sa.Column("topic", sa.Text(), nullable=False),
        sa.Column("title", sa.Text(), nullable=False),
        sa.Column("message", sa.Text(), nullable=False),
        sa.Column("action_url", sa.Text(), nullable=True),
        sa.Column("severity", sa.Text(), nullable=True),
        sa.Column("payload", sa.Text(), nullable=True),
        sa.Column("source_object", sa.Text(), nullable=True),
        sa.Column("source_id", sa.Text(), nullable=True),
        sa.Column("actor_id", sa.Text(), nullable=True),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pausegate_notifications_pk")),
    )
    op.create_index(
        op.f("pausegate_notifications_by_created_at"), "pausegate_notifications", ["created_at"], unique=False
    )
    op.create_table(
        "pausegate_objects",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("declaration", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("name", name=op.f("pausegate_objects_pk")),
    )
    op.create_table(
        "pausegate_own_writes",
        sa.Column("root_id", sa.Text(), nullable=False),
        sa.Column("object_name", sa.Text(), nullable=False),
        sa.Column("record_id", sa.Text(), nullable=False),
        sa.Column("field", sa.Text(), nullable=False),
        sa.Column("value", sa.Text(), nullable=True),
        sa.Column("is_direct", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint(
            "root_id", "object_name", "record_id", "field", name=op.f("pausegate_own_writes_pk")
        ),
    )
    op.create_table(
        "pausegate_public_keys",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("pem", sa.Text(), nullable=False),
        sa.Column("first_used_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pausegate_public_keys_pk")),
    )
    op.create_table(
        "pausegate_receipts",
        sa.Column("run_id", sa.Text(), nullable=False),
        sa.Column("flow_name", sa.Text(), nullable=False),
        sa.Column("document", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("run_id", name=op.f("pausegate_receipts_pk")),
    )
    op.create_table(
        "pausegate_record_copies",
        sa.Column("object", sa.Text(), nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("body", sa.Text(), nullable=True),
        sa.Column("read_from", sa.DateTime(timezone=True), nullable=False),
        sa.Column("reported", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("object", "id", name=op.f("pausegate_record_copies_pk")),
    )
    op.create_table(
        "pausegate_record_events",
        sa.Column("object", sa.Text(), nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("fingerprint", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("object", "id", name=op.f("pausegate_record_events_pk")),
    )
    op.create_table(
        "pausegate_records",
        sa.Column("serial", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("object", sa.Text(), nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("size", sa.Integer(), nullable=False),
        sa.Column("body", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("serial", name=op.f("pausegate_records_pk")),
        sa.UniqueConstraint("id", "object", name=op.f("pausegate_records_one_id_object")),
    )
    op.create_index(
        op.f("pausegate_records_by_object_serial"), "pausegate_records", ["object", "serial"], unique=False
    )
    op.create_table(
        "pausegate_scim_groups",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("scim_name", sa.Text(), nullable=False),
        sa.Column("scim", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pausegate_scim_groups_pk")),
        sa.UniqueConstraint("scim_name", name=op.f("pausegate_scim_groups_one_scim_name")),
    )
    op.create_table(
        "pausegate_tokens",
        sa.Column("sha256", sa.Text(), nullable=False),
        sa.Column("owner", sa.Text(), nullable=False),
        sa.Column("grants", sa.Text(), nullable=True),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("expires_at", sa.DateTime(timezone=True), nullable=True),
        sa.PrimaryKeyConstraint("sha256", name=op.f("pausegate_tokens_pk")),
    )
    op.create_index(op.f("pausegate_tokens_by_owner"), "pausegate_tokens", ["owner"], unique=False)
    op.create_table(
        "pausegate_usage",
        sa.Column("dispatch_id", sa.Text(), nullable=False),
        sa.Column("attempt", sa.Integer(), nullable=False),
        sa.Column("connection", sa.Text(), nullable=False),
        sa.Column("at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("amount", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("dispatch_id", "attempt", name=op.f("pausegate_usage_pk")),
    )
    op.create_index(
        op.f("pausegate_usage_by_connection_at_amount"),
        "pausegate_usage",
        ["connection", "at", "amount"],
        unique=False,
    )
    op.create_table(
        "pausegate_users",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("email", sa.Text(), nullable=True),
        sa.Column("manager", sa.Text(), nullable=True),
        sa.Column("active", sa.Boolean(), nullable=False),
        sa.Column("places", sa.Text(), nullable=False),
        sa.Column("roles", sa.Text(), nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("external_id", sa.Text(), nullable=True),
        sa.Column("scim", sa.Text(), nullable=True),
        sa.Column("scim_name", sa.Text(), nullable=True),
        sa.Column("groups_as_of", sa.BigInteger(), nullable=True),
        sa.Column("unsettled_since", sa.DateTime(timezone=True), nullable=True),
        sa.PrimaryKeyConstraint("id", name=op.f("pausegate_users_pk")),
        sa.UniqueConstraint("external_id", name=op.f("pausegate_users_one_external_id")),
        sa.UniqueConstraint("scim_name", name=op.f("pausegate_users_one_scim_name")),
    )
    op.create_index(
        op.f("pausegate_users_by_unsettled_since"),
        "pausegate_users",
        ["unsettled_since"],
        unique=False,
        postgresql_where=sa.text("unsettled_since IS NOT NULL"),
        sqlite_where=sa.text("unsettled_since IS NOT NULL"),
    )
    op.create_table(
        "pausegate_approval_seats",
        sa.Column("request_id", sa.Text(), nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("holder", sa.Text(), nullable=False),
        sa.Column("claims", sa.Text(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("voter", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(
            ["request_id"],
            ["pausegate_approval_requests.id"],
            name=op.f("pausegate_approval_seats_request_id_fk"),
        ),
        sa.PrimaryKeyConstraint("request_id", "number", name=op.f("pausegate_approval_seats_pk")),
    )
    op.create_index(
        op.f("pausegate_approval_seats_by_holder_status_request_id"),
        "pausegate_approval_seats",
        ["holder", "status", "request_id"],
        unique=False,
    )
    op.create_table(
        "pausegate_group_members",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("user_id", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["user_id"], ["pausegate_users.id"], name=op.f("pausegate_group_members_user_id_fk")
        ),
        sa.PrimaryKeyConstraint("name", "user_id", name=op.f("pausegate_group_members_pk")),
    )
    op.create_index(
        op.f("pausegate_group_members_by_user_id"), "pausegate_group_members", ["user_id"], unique=False
    )
    op.create_table(
        "pausegate_memberships",
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("user_id", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["user_id"], ["pausegate_users.id"], name=op.f("pausegate_memberships_user_id_fk")
        ),
        sa.PrimaryKeyConstraint("kind", "name", "user_id", name=op.f("pausegate_memberships_pk")),
    )
    op.create_index(
        op.f("pausegate_memberships_by_user_id"), "pausegate_memberships", ["user_id"], unique=False
    )
    op.create_table(
        "pausegate_outbox",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("notification_id", sa.Text(), nullable=False),
        sa.Column("channel", sa.Text(), nullable=False),
        sa.Column("user_id", sa.Text(), nullable=True),
        sa.Column("attempts", sa.Integer(), nullable=False),
        sa.Column("due_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("problem", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(
            ["notification_id"],
            ["pausegate_notifications.id"],
            name=op.f("pausegate_outbox_notification_id_fk"),
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pausegate_outbox_pk")),
    )
    op.create_index(
        op.f("pausegate_outbox_by_channel_due_at"), "pausegate_outbox", ["channel", "due_at"], unique=False
    )
    op.create_index(
        op.f("pausegate_outbox_by_notification_id"), "pausegate_outbox", ["notification_id"], unique=False
    )
    op.create_table(
        "pausegate_record_values",
        sa.Column("record", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("field", sa.Text(), nullable=False),
        sa.Column("object", sa.Text(), nullable=False),
        sa.Column("digest", sa.LargeBinary(), nullable=False),
        sa.Column("value", sa.LargeBinary(), nullable=False),
        sa.Column("folded", sa.LargeBinary(), nullable=True),
        sa.Column("is_unique", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(
            ["record"],
            ["pausegate_records.serial"],
            name=op.f("pausegate_record_values_record_fk"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("record", "field", name=op.f("pausegate_record_values_pk")),
    )
    op.create_index(
        op.f("pausegate_record_values_by_object_field_digest_record"),
        "pausegate_record_values",
        ["object", "field", "digest", "record"],
        unique=False,
    )
    op.create_index(
        "pausegate_record_values_unique",
        "pausegate_record_values",
        ["digest", "field", "object"],
        unique=True,
        postgresql_where=sa.text("is_unique"),
        sqlite_where=sa.text("is_unique"),
    )
    op.create_table(
        "pausegate_runs",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("flow_name", sa.Text(), nullable=False),
        sa.Column("flow_revision", sa.Integer(), nullable=False),
        sa.Column("flow_version", sa.Integer(), nullable=False),
        sa.Column("trigger", sa.Text(), nullable=False),
        sa.Column("user", sa.Text(), nullable=True),
        sa.Column("is_system", sa.Boolean(), nullable=False),
        sa.Column("may_need_approval", sa.Boolean(), nullable=False),
        sa.Column("hidden_fields", sa.Text(), nullable=False),
        sa.Column("root_id", sa.Text(), nullable=False),
        sa.Column("lineage", sa.Text(), nullable=False),
        sa.Column("parent_id", sa.Text(), nullable=True),
        sa.Column("business_key", sa.Text(), nullable=True),
        sa.Column("causes", sa.Text(), nullable=False),
        sa.Column("started_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("head", sa.Text(), nullable=True),
        sa.Column("busy", sa.Boolean(), nullable=False),
        sa.Column("has_children", sa.Boolean(), nullable=False),
        sa.Column("step_count", sa.Integer(), nullable=False),
        sa.Column("last_pause", sa.Text(), nullable=True),
        sa.Column("epoch", sa.Integer(), nullable=False),
        sa.Column("summary", sa.Text(), nullable=False),
        sa.Column("ending", sa.Text(), nullable=True),
        sa.Column("completed_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("turns", sa.Integer(), nullable=False),
        sa.Column("state_bytes", sa.BigInteger(), nullable=False),
        sa.Column("trace", sa.Text(), nullable=True),
        sa.Column("forgot_from", sa.DateTime(timezone=True), nullable=True),
        sa.Column("times_forgotten", sa.Integer(), nullable=False),
        sa.Column("pruned_at", sa.DateTime(timezone=True), nullable=True),
        sa.ForeignKeyConstraint(
            ["flow_name", "flow_revision"],
            ["pausegate_flow_revisions.flow_name", "pausegate_flow_revisions.revision"],
            name=op.f("pausegate_runs_flow_name_fk"),
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pausegate_runs_pk")),
    )
    op.create_index(
        "pausegate_runs_by_business_key",
        "pausegate_runs",
        ["business_key"],
        unique=False,
        postgresql_where=sa.text("business_key IS NOT NULL"),
        sqlite_where=sa.text("business_key IS NOT NULL"),
    )
    op.create_index(
        op.f("pausegate_runs_by_business_key_flow_name"),
        "pausegate_runs",
        ["business_key", "flow_name"],
        unique=True,
        postgresql_where=sa.text("business_key IS NOT NULL AND completed_at IS NULL"),
        sqlite_where=sa.text("business_key IS NOT NULL AND completed_at IS NULL"),
    )
    op.create_index(
        op.f("pausegate_runs_by_flow_name_started_at_id"),
        "pausegate_runs",
        ["flow_name", "started_at", "id"],
        unique=False,
    )
    op.create_index(
        op.f("pausegate_runs_by_flow_name_status_started_at_id"),
        "pausegate_runs",
        ["flow_name", "status", "started_at", "id"],
        unique=False,
    )
    op.create_index(
        op.f("pausegate_runs_by_parent_id_status"),
        "pausegate_runs",
        ["parent_id", "status"],
        unique=False,
        postgresql_where=sa.text("parent_id IS NOT NULL"),
        sqlite_where=sa.text("parent_id IS NOT NULL"),
    )
    op.create_index(op.f("pausegate_runs_by_root_id"), "pausegate_runs", ["root_id"], unique=False)
    op.create_index(
        op.f("pausegate_runs_by_started_at_id"), "pausegate_runs", ["started_at", "id"], unique=False
    )
    op.create_index(
        op.f("pausegate_runs_by_status_started_at_id"),
        "pausegate_runs",
        ["status", "started_at", "id"],
        unique=False,
    )
    op.create_index(
        "pausegate_runs_live",
        "pausegate_runs",
        ["id"],
        unique=False,
        postgresql_where=sa.text("completed_at IS NULL"),
        sqlite_where=sa.text("completed_at IS NULL"),
    )
    op.create_index(
        "pausegate_runs_to_prune",
        "pausegate_runs",
        ["completed_at"],
        unique=False,
        postgresql_where=sa.text("completed_at IS NOT NULL AND pruned_at IS NULL AND parent_id IS NULL"),
        sqlite_where=sa.text("completed_at IS NOT NULL AND pruned_at IS NULL AND parent_id IS NULL"),
    )
    op.create_table(
        "pausegate_sessions",
        sa.Column("sha256", sa.Text(), nullable=False),
        sa.Column("user_id", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("expires_at", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(
            ["user_id"], ["pausegate_users.id"], name=op.f("pausegate_sessions_user_id_fk")
        ),
        sa.PrimaryKeyConstraint("sha256", name=op.f("pausegate_sessions_pk")),
    )
    op.create_index(op.f("pausegate_sessions_by_user_id"), "pausegate_sessions", ["user_id"], unique=False)
    op.create_table(
        "pausegate_user_inbox",
        sa.Column("number", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("user_id", sa.Text(), nullable=False),
        sa.Column("notification_id", sa.Text(), nullable=False),
        sa.Column("topic", sa.Text(), nullable=False),
        sa.Column("read", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(
            ["notification_id"],
            ["pausegate_notifications.id"],
            name=op.f("pausegate_user_inbox_notification_id_fk"),
        ),
        sa.PrimaryKeyConstraint("number", name=op.f("pausegate_user_inbox_pk")),
    )
    op.create_index(
        op.f("pausegate_user_inbox_by_notification_id_user_id"),
        "pausegate_user_inbox",
        ["notification_id", "user_id"],
        unique=True,
    )
    op.create_index(
        op.f("pausegate_user_inbox_by_user_id_read_number"),
        "pausegate_user_inbox",
        ["user_id", "read", "number"],
        unique=False,
    )
    op.create_index(
        op.f("pausegate_user_inbox_by_user_id_topic_read_number"),
        "pausegate_user_inbox",
        ["user_id", "topic", "read", "number"],
        unique=False,
    )
    op.create_table(
        "pausegate_dismissals",
        sa.Column("run_id", sa.Text(), nullable=False),
        sa.Column("failed_at", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(
            ["run_id"], ["pausegate_runs.id"], name=op.f("pausegate_dismissals_run_id_fk")
        ),
        sa.PrimaryKeyConstraint("run_id", name=op.f("pausegate_dismissals_pk")),
    )
    op.create_table(
        "pausegate_dispatches",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("run_id", sa.Text(), nullable=False),
        sa.Column("node_id", sa.Text(), nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("request", sa.Text(), nullable=False),
        sa.Column("is_write", sa.Boolean(), nullable=False),
        sa.Column("connection", sa.Text(), nullable=True),
        sa.Column("unapproved", sa.Text(), nullable=True),
        sa.Column("replacement", sa.Text(), nullable=True),
        sa.Column("plan", sa.Text(), nullable=True),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("attempts", sa.Integer(), nullable=False),
        sa.Column("earlier_attempts", sa.Integer(), nullable=False),
        sa.Column("lookups", sa.Integer(), nullable=False),
        sa.Column("attempt_log", sa.Text(), nullable=False),
        sa.Column("in_doubt", sa.Boolean(), nullable=False),
        sa.Column("is_withdrawn", sa.Boolean(), nullable=False),
        sa.Column("possible_duplicate", sa.Boolean(), nullable=False),
        sa.Column("problem", sa.Text(), nullable=True),
        sa.Column("outcome_id", sa.Text(), nullable=True),
        sa.Column("downstream_id", sa.Text(), nullable=True),
        sa.Column("request_hash", sa.Text(), nullable=True),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("first_attempted_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("attempted_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("not_before", sa.DateTime(timezone=True), nullable=True),
        sa.Column("release_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("brake", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(
            ["run_id"], ["pausegate_runs.id"], name=op.f("pausegate_dispatches_run_id_fk")
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pausegate_dispatches_pk")),
    )
    op.create_index(
        op.f("pausegate_dispatches_by_created_at_id"),
        "pausegate_dispatches",
        ["created_at", "id"],
        unique=False,
    )
    op.create_index(
        op.f("pausegate_dispatches_by_release_at"),
        "pausegate_dispatches",
        ["release_at"],
        unique=False,
        postgresql_where=sa.text("release_at IS NOT NULL"),
        sqlite_where=sa.text("release_at IS NOT NULL"),
    )
    op.create_index(
        op.f("pausegate_dispatches_by_run_id_status"),
        "pausegate_dispatches",
        ["run_id", "status"],
        unique=False,
    )
    op.create_index(
        op.f("pausegate_dispatches_by_status_created_at_id"),
        "pausegate_dispatches",
        ["status", "created_at", "id"],
        unique=False,
    )
    op.create_index(
        "pausegate_dispatches_to_reconcile",
        "pausegate_dispatches",
        ["created_at"],
        unique=False,
        postgresql_where=sa.text("possible_duplicate"),
        sqlite_where=sa.text("possible_duplicate"),
    )
    op.create_table(
        "pausegate_findings",
        sa.Column("run_id", sa.Text(), nullable=False),
        sa.Column("head", sa.Text(), nullable=True),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("problem", sa.Text(), nullable=False),
        sa.Column("is_ahead", sa.Boolean(), nullable=False),
        sa.Column("found_at", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(["run_id"], ["pausegate_runs.id"], name=op.f("pausegate_findings_run_id_fk")),
        sa.PrimaryKeyConstraint("run_id", name=op.f("pausegate_findings_pk")),
    )
    op.create_table(
        "pausegate_inbox",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("run_id", sa.Text(), nullable=False),
        sa.Column("event", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("target", sa.Text(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("deliver_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("answer_from", sa.Text(), nullable=True),
        sa.Column("answer", sa.Text(), nullable=True),
        sa.Column("request_key", sa.Text(), nullable=True),
        sa.Column("request_hash", sa.Text(), nullable=True),
        sa.Column("signal", sa.Text(), nullable=True),
        sa.Column("sent_by", sa.Text(), nullable=True),
        sa.Column("expires_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("problem", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(["run_id"], ["pausegate_runs.id"], name=op.f("pausegate_inbox_run_id_fk")),
        sa.PrimaryKeyConstraint("id", name=op.f("pausegate_inbox_pk")),
    )
    op.create_index(
        op.f("pausegate_inbox_by_answer_from"),
        "pausegate_inbox",
        ["answer_from"],
        unique=False,
        postgresql_where=sa.text("answer_from IS NOT NULL"),
        sqlite_where=sa.text("answer_from IS NOT NULL"),
    )
    op.create_index(
        op.f("pausegate_inbox_by_deliver_at"),
        "pausegate_inbox",
        ["deliver_at"],
        unique=False,
        postgresql_where=sa.text("deliver_at IS NOT NULL"),
        sqlite_where=sa.text("deliver_at IS NOT NULL"),
    )
    op.create_index(
        op.f("pausegate_inbox_by_request_key"),
        "pausegate_inbox",
        ["request_key"],
        unique=True,
        postgresql_where=sa.text("request_key IS NOT NULL"),
        sqlite_where=sa.text("request_key IS NOT NULL"),
    )
    op.create_index(
        op.f("pausegate_inbox_by_run_id_status_created_at"),
        "pausegate_inbox",
        ["run_id", "status", "created_at"],
        unique=False,
    )
    op.create_table(
        "pausegate_pauses",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("run_id", sa.Text(), nullable=False),
        sa.Column("root_id", sa.Text(), nullable=False),
        sa.Column("node_id", sa.Text(), nullable=False),
        sa.Column("node_type", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("signal", sa.Text(), nullable=True),
        sa.Column("due_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("detail", sa.Text(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("opened_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("ended_by", sa.Text(), nullable=True),
        sa.Column("outcome_id", sa.Text(), nullable=True),
        sa.Column("waits_for", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(["run_id"], ["pausegate_runs.id"], name=op.f("pausegate_pauses_run_id_fk")),
        sa.PrimaryKeyConstraint("id", name=op.f("pausegate_pauses_pk")),
    )
    op.create_index(
        op.f("pausegate_pauses_by_root_id_status_opened_at"),
        "pausegate_pauses",
        ["root_id", "status", "opened_at"],
        unique=False,
    )
    op.create_index(
        op.f("pausegate_pauses_by_run_id_status"), "pausegate_pauses", ["run_id", "status"], unique=False
    )
    op.create_index(
        op.f("pausegate_pauses_by_status_due_at"),
        "pausegate_pauses",
        ["status", "due_at"],
        unique=False,
        postgresql_where=sa.text("due_at IS NOT NULL"),
        sqlite_where=sa.text("due_at IS NOT NULL"),
    )
    op.create_index(
        op.f("pausegate_pauses_by_status_opened_at_id"),
        "pausegate_pauses",
        ["status", "opened_at", "id"],
        unique=False,
    )
    op.create_index(
        op.f("pausegate_pauses_by_waits_for_status_opened_at"),
        "pausegate_pauses",
        ["waits_for", "status", "opened_at"],
        unique=False,
        postgresql_where=sa.text("waits_for IS NOT NULL"),
        sqlite_where=sa.text("waits_for IS NOT NULL"),
    )
    op.create_table(
        "pausegate_run_state",
        sa.Column("run_id", sa.Text(), nullable=False),
        sa.Column("section", sa.Text(), nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("value", sa.Text(), nullable=True),
        sa.Column("epoch", sa.Integer(), nullable=False),
        sa.Column("earlier", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(
            ["run_id"], ["pausegate_runs.id"], name=op.f("pausegate_run_state_run_id_fk")
        ),
        sa.PrimaryKeyConstraint("run_id", "section", "key", name=op.f("pausegate_run_state_pk")),
    )
    op.create_table(
        "pausegate_run_steps",
        sa.Column("run_id", sa.Text(), nullable=False),
        sa.Column("through", sa.Integer(), nullable=False),
        sa.Column("steps", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["run_id"], ["pausegate_runs.id"], name=op.f("pausegate_run_steps_run_id_fk")
        ),
        sa.PrimaryKeyConstraint("run_id", "through", name=op.f("pausegate_run_steps_pk")),
    )
    op.execute(f"INSERT INTO pausegate_installation VALUES ('{uuid4().hex}')")
    _make_audit_append_only()


def _make_audit_append_only() -> None:
    refusal = "'the audit log is append-only'"
    if op.get_context().dialect.name == "postgresql":
        op.execute(
            "CREATE FUNCTION pausegate_refuse() RETURNS trigger LANGUAGE plpgsql"
            f" AS $$ BEGIN RAISE EXCEPTION {refusal}; END $$"
        )
        op.execute(
            "CREATE TRIGGER pausegate_audit_stays BEFORE UPDATE OR DELETE OR TRUNCATE ON pausegate_audit"
            " EXECUTE FUNCTION pausegate_refuse()"
        )
        return
    # INSERT OR REPLACE would remove a row without firing the trigger on DELETE.
    replaces = "WHEN EXISTS (SELECT 1 FROM pausegate_audit WHERE chain = NEW.chain AND number = NEW.number)"
    for event, condition in (("UPDATE", ""), ("DELETE", ""), ("INSERT", replaces)):
        op.execute(
            f"CREATE TRIGGER pausegate_audit_stays_on_{event.lower()} BEFORE {event} ON pausegate_audit"
            f" {condition} BEGIN SELECT RAISE(ABORT, {refusal}); END"
        )
