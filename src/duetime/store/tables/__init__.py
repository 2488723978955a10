"""Internal: the engine's SQL, by table."""
