"""Named receivers: where they are, how to sign in to them, and what they promise about repeats."""
