"""Starting, resuming, checkpointing and reading runs."""
