"""Internal: the front doors. Each reads one way of declaring schedules into a registry."""
