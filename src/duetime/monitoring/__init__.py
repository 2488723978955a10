"""Internal: a runner's health, and the ways in which it is told to the outside."""
