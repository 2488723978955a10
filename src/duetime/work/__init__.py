"""The kinds of work, and how values reach them."""
