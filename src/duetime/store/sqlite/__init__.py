"""Internal: the store in a SQLite file."""
