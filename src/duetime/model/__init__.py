"""What is declared, and the decisions made about it. Nothing here reads a clock or a database."""
