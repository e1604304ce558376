"""Tells people things: through the built-in inbox, by mail and by a signed webhook."""
