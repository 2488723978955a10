"""Internal: the store in PostgreSQL."""
