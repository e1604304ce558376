"""What starts runs besides a caller: schedules, webhooks, record events and a team's own workflows."""
