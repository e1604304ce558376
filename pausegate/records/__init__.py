"""Business records: the contract of a store, and the built-in one on SQL."""
