"""The audit log: append-only, hash-chained, and signed when it leaves the database."""
