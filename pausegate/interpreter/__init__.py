"""The flow language, with no I/O: time, ids and results arrive as arguments."""
