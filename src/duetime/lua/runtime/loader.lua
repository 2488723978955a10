-- Compiling modules, running each at most once, and `require`.

local guard, library, new_task_scheduler = ...

local loader = {}
local chunks, values, loading, required = {}, {}, {}, {}

local function value_of(path)
  if values[path] == nil then
    local chunk = chunks[path]
    if type(chunk) == "string" then error(chunk, 0) end
    if loading[path] == guard.current_call() then
      error(path .. " is required again while it is still loading", 0)
    end
    loading[path] = guard.current_call()
    local _ <close> = setmetatable({}, { __close = function() loading[path] = nil end })
    local value = chunk((path:match("/(.*)%."):gsub("/", ".")))
    if value == nil then value = true end
    values[path] = value
  end
  return values[path]
end

local function requirer(own_folder)
  local folders = { own_folder, own_folder ~= "packages/" and "packages/" or nil }
  local task_scheduler
  return function(name)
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

-- Returns the syntax error, if there is one.
function loader.compile(path, text)
  local globals = library.new_globals(path)
  globals.require = requirer(path:match("^[^/]+/"))
  local chunk, problem = load(text, "@" .. path, "t", globals)
  chunks[path] = chunk or tostring(problem)
  return problem
end

loader.value_of = value_of

function loader.was_required(path) return required[path] end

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
