"""Internal: the operations that change something."""
