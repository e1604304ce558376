"""Starting flows on a schedule and from webhooks."""
