"""SQL tables, their migrations, and transactions on PostgreSQL or SQLite."""
