"""Internal: Lua modules as a source. Nothing here imports lupa until an interpreter is made."""
