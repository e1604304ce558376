"""Published flows and their immutable revisions."""
