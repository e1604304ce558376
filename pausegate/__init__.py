"""Durable pauses and audited approvals for teams that run Temporal."""
