"""The one generic Temporal workflow."""
