"""Internal: crontabs. `reader` finds the jobs in one, and `jobs` declares them."""
