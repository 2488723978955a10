"""What the readiness report looks for, a subject to a file. Each check yields findings."""
