"""The front doors: each reads one way of declaring schedules into a registry."""
