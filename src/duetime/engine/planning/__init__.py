"""Internal: turning schedules into firings."""
