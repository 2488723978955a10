"""Internal: business days, and cadences that count them or move to them."""
