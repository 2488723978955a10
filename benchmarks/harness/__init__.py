"""Running trials fairly."""
