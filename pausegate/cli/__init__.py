"""The `pausegate` command."""
