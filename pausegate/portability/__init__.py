"""Taking an installation's definitions and evidence out, and putting them into another."""
