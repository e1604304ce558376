"""Calls to the outside, through a ledger that never sends a write twice unknowingly."""
