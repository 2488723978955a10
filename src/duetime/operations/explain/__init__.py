"""Internal: the parts of `why`. The evidence about an instant, and the answers that follow."""
