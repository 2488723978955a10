"""Internal: what the readiness report looks for, a subject to a file. Checks yield findings."""
