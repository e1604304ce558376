"""Records, and a filter that takes about half a second to search them."""

# The search compares almost all of its text at each place in each note.
NOTES = [{"note": "a" * 200_000}] * 10
SLOW = {"note": {"$contains": "a" * 10_000 + "b"}}
