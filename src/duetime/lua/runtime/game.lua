-- Just enough of Roblox's `game` for require(ReplicatedStorage.TaskScheduler).

local game = {}
local module_names = setmetatable({}, { __mode = "k" })

-- `method` and the dot both find a child. Any other name is an error, as it is in Roblox.
local function container(name, children, method, advice)
  local function find(_, child)
    return children[child] or error(("%s has no %s. %s"):format(name, tostring(child), advice), 0)
  end
  local function look_up(self, child)
    if type(self) == "table" then return find(self, child) end
    error(("call this method with a colon, as in %s:%s(name)"):format(name, method), 0)
  end
  return setmetatable({ [method] = look_up }, { __index = find, __name = name })
end

local function service(name)
  local script = setmetatable({}, { __name = "ModuleScript" })
  module_names[script] = "TaskScheduler"
  local advice = 'It holds only TaskScheduler. Load other modules by name: require("util.text").'
  return container(name, { TaskScheduler = script }, "WaitForChild", advice)
end

-- Each module has its own, as it has its own libraries.
function game.new()
  local services = {
    ReplicatedStorage = service("ReplicatedStorage"),
    ServerScriptService = service("ServerScriptService"),
  }
  local advice = "It has only ReplicatedStorage and ServerScriptService. The world is under mux."
  return container("game", services, "GetService", advice)
end

-- The name to require, if `value` is a service's child.
function game.module_name(value) return module_names[value] end

return game
