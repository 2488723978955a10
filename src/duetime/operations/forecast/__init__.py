"""The parts of `simulate`: what the planner would do, worked out in memory."""
