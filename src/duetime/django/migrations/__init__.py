"""Internal. `tables.py` makes the tables. These only let `migrate --check` know of each step."""
