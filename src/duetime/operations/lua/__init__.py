"""Hosting Lua modules: the running program, its objects, and the commands that manage both."""
