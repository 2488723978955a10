"""Internal: what is declared, and the decisions about it. Nothing reads a clock or a database."""
