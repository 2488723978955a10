-- Compiling modules, running each at most once, and `require`.

local guard, threads, library, game, new_task_scheduler = ...

local loader = {}
local chunks, values, loading, required, used_game = {}, {}, {}, {}, {}

local function value_of(path)
  if values[path] == nil then
    local chunk = chunks[path]
    if type(chunk) == "string" then error(chunk, 0) end
    if loading[path] == guard.current_budget() then
      error(path .. " is required again while it is still loading", 0)
    end
    local thread = coroutine.running()
    local was_loading = threads.is_loading[thread]
    loading[path], threads.is_loading[thread] = guard.current_budget(), true
    local _ <close> = guard.on_exit(function()
      loading[path], threads.is_loading[thread] = nil, was_loading
    end)
    local value = chunk((path:match("/(.*)%."):gsub("/", ".")))
    if value == nil then value = true end
    values[path] = value
  end
  return values[path]
end

local function requirer(path)
  local own_folder = path:match("^[^/]+/")
  local folders = { own_folder, own_folder ~= "packages/" and "packages/" or nil }
  local task_scheduler
  return function(name)
    if game.module_name(name) then name, used_game[path] = game.module_name(name), true end
    if type(name) ~= "string" or name:find("[/\\]") or ("." .. name .. "."):find("..", 1, true) then
      error(('require takes a dotted name such as "util.text", not %q'):format(tostring(name)), 2)
    end
    local file = name:gsub("%.", "/") .. ".lua"
    for _, folder in ipairs(folders) do
      if chunks[folder .. file] then
        required[folder .. file] = true
        return value_of(folder .. file)
      end
    end
    if name == "TaskScheduler" then
      task_scheduler = task_scheduler or { new = new_task_scheduler }
      return task_scheduler
    end
    error(("module '%s' not found: no %s in %s"):format(name, file, table.concat(folders, " or ")), 2)
  end
end

-- Asks the compiler, which refuses an assignment to a constant.
local function assigns_global(text, name)
  if not text:find(name, 1, true) then return false end
  if text:find("_G%." .. name .. "%s*=[^=]") then return true end
  local _, problem = load("local " .. name .. " <const> = nil; " .. text, "=", "t")
  return problem ~= nil and problem:find("assign to const variable '" .. name, 1, true) ~= nil
end

-- Returns the syntax error, if there is one.
function loader.compile(path, text)
  local globals = library.new_globals(path)
  globals.require = requirer(path)
  globals.game = game.new()
  -- A module with a global of its own by these names may well begin `game = game or {}`.
  for _, name in ipairs({ "game", "task" }) do
    if assigns_global(text, name) then globals[name] = nil end
  end
  local chunk, problem = load(text, "@" .. path, "t", globals)
  chunks[path] = chunk or tostring(problem)
  return problem
end

loader.value_of = value_of

-- Whether a file has a use without returning a table: another requires it, or it is a script
-- written for Roblox, which returns nothing.
function loader.needs_no_table(path)
  local is_script = used_game[path] and values[path] == true and path:find("^global_logic/") ~= nil
  return required[path] or is_script
end

-- A module's schedules as plain data, since reading them may run its metamethods.
function loader.schedules_of(module)
  local schedules = module.schedules
  if type(schedules) ~= "table" then return type(schedules) end
  local entries = {}
  for key, entry in pairs(schedules) do
    local plain = { key = key, type = type(entry) }
    if type(entry) == "table" then
      plain.name, plain.cron, plain.handler = entry.name, entry.cron, entry.handler
      plain.keep_completed, plain.keep_finished = entry.keep_completed, entry.keep_finished
    end
    entries[#entries + 1] = plain
  end
  return "table", entries
end

return loader
