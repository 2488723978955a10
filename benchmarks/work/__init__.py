"""What every contestant shares, so that all do the same work under the same clock."""
