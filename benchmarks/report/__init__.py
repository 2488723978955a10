"""From measurements to tables and a chart."""
