"""What people ask of a scheduler, written once for the App, the command line and the web."""
