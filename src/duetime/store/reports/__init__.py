"""Internal: the SQL behind the dashboard, `why` and the report."""
