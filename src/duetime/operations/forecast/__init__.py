"""Internal: the parts of `simulate`. What the planner would do, worked out in memory."""
