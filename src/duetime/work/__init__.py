"""Internal: the kinds of work, and how values reach them."""
