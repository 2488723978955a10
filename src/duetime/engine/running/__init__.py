"""Internal: claiming firings, running them and recording how they ended."""
