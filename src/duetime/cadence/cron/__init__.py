"""Internal: cron expressions. `fields` reads them, and `rule` finds their instants."""
