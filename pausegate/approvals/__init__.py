"""The one service through which approvals are asked for, decided and audited."""
