"""What a team would write without Pausegate. It uses asyncpg directly, and shares no code with Pausegate."""
