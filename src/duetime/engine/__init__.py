"""Small services that move firings along. Each has a `step`; a runner gives each a thread."""
