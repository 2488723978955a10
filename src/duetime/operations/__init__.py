"""Internal: what people ask of a scheduler, written once for the App, command line and web."""
