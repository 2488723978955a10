"""Internal: the operations that list and show records."""
