"""Internal: the services that move firings along. Each has a `step`, and a thread in a runner."""
