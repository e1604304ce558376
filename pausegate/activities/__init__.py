"""Thin Temporal wrappers over the services."""
