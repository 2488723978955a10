"""What a program that hosts Lua modules imports. The calls themselves are on `app.lua`."""

from duetime.lua.runtime.world import LuaError, World

__all__ = ["LuaError", "World"]
