"""What a program that hosts Lua modules imports. The calls themselves are on `app.lua`."""

from duetime.sources.lua.world import LuaError, World

__all__ = ["LuaError", "World"]
