"""Internal: the services that watch over claims, running work and history."""
