"""Internal: hosting Lua modules. The running program, its objects, and the commands for both."""
